"""Fetching the files of one stream from web servers."""

import http.client
import urllib.error
import urllib.request as request
from urllib.parse import quote, unquote, urlsplit

from morf_dist.inputs import frames
from morf_dist.inputs.frames import Disconnected


class Missing(Disconnected):
    """The server has no such file."""


class Web:
    """Keeps cookies, and gives the password in `url` to that server alone."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        passwords = request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username is not None:
            origin = urlsplit(self.url)._replace(path="/", query="").geturl()
            passwords.add_password(
                None, origin, unquote(parts.username), unquote(parts.password or "")
            )
        # Without the usual handlers of file: and ftp:, where a playlist could otherwise lead.
        self._opener = request.OpenerDirector()
        for handler in (
            request.ProxyHandler(),
            request.HTTPHandler(),
            request.HTTPSHandler(),
            request.UnknownHandler(),
            request.HTTPRedirectHandler(),
            request.HTTPCookieProcessor(),
            request.HTTPDigestAuthHandler(passwords),
            request.HTTPBasicAuthHandler(passwords),
            request.HTTPDefaultErrorHandler(),
            request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)

    def get(self, url: str, most: int, span: range | None = None) -> tuple[bytes, str]:
        """Up to `most` bytes of a file or of its `span`, and the URL after any redirection."""
        headers = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        try:
            asked = request.Request(quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers=headers)
            with self._opener.open(asked, timeout=frames.STALL) as response:
                data = response.read(most)
                if len(data) < most and response.length:
                    raise Disconnected("the server hung up")
                if span and response.status != http.client.PARTIAL_CONTENT:
                    data = data[span.start : span.stop]
                return data, response.url
        except urllib.error.HTTPError as error:
            error.close()
            kind = Missing if error.code in (404, 410) else Disconnected
            raise kind(f"the server answered {error.code} {error.reason}") from None
        except Disconnected:
            raise
        except (ValueError, http.client.InvalidURL):
            # The message would quote the URL, and any token in it.
            raise Disconnected("a URL, or the kind of login that it asks for, is unknown") from None
        except (OSError, http.client.HTTPException) as error:
            raise Disconnected(str(getattr(error, "reason", error))) from None
