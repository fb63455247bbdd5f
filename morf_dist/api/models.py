"""From the `model` and `network` that a caller gives to the model that a job runs with."""

from morf_dist.api.inputs import load_model
from morf_dist.core.errors import UsageError
from morf_dist.core.model import Model
from morf_dist.core.network_file import BUILT_IN, USERS_OWN, NetworkFile
from morf_dist.core.settings import Channels, Pixels
from morf_dist.core.storage import Location
from morf_dist.gallery.gallery import Gallery
from morf_dist.matching.network_check import checked_network
from morf_dist.networks.catalogue import network_file


def chosen_model(
    model: Model | Location | None,
    network: Location | None,
    channels: Channels | None = None,
    pixels: Pixels | None = None,
    like: Gallery | None = None,
) -> Model:
    """The model with its network. What is not given is as in the gallery `like`, or the default."""
    base = like.model if like and model is None else load_model(model)
    usual = like.model.network if like else BUILT_IN
    if network is None:
        if channels or pixels:
            raise UsageError("channels and pixels describe a network's file; give --network too")
        return base.with_network(usual)
    file = network_file(network, channels, pixels)
    if _describes(file, usual):
        return base.with_network(usual)
    return base.with_network(checked_network(file) if file.name == USERS_OWN else file)


def _describes(given: NetworkFile, stored: NetworkFile) -> bool:
    return (
        given.digest == stored.digest
        and given.channels in (None, stored.channels)
        and given.pixels in (None, stored.pixels)
    )
