"""Enrolment: what a gallery lacks is built in parallel, a segment a task, and then committed."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from morf_dist.core.errors import Rejected
from morf_dist.core.model import Model
from morf_dist.core.person import Details, subject_name
from morf_dist.core.results import Reject
from morf_dist.core.storage import Location
from morf_dist.enrolment.backlog import Backlog, Request
from morf_dist.enrolment.destination import Destination
from morf_dist.enrolment.draft_commit import Conflicts, DraftCommit
from morf_dist.enrolment.former_names import followed, owners
from morf_dist.enrolment.lookalikes import LookalikeGuard, find_lookalikes
from morf_dist.enrolment.segment_builder import REMOVED, Built, Order, OrderResult, SegmentBuilder
from morf_dist.enrolment.stated_attributes import stated_by
from morf_dist.enrolment.stored_photos import source_of
from morf_dist.enrolment.unchecked import Unchecked
from morf_dist.execution.actor_pool import ActorPool
from morf_dist.execution.executor import Executor, Shared, in_order
from morf_dist.gallery.directory import Directory
from morf_dist.gallery.drafts import Writer
from morf_dist.gallery.gallery import Gallery, filing
from morf_dist.gallery.purge import finish_purge
from morf_dist.gallery.segment import FULL_PHOTOS
from morf_dist.gallery.snapshot import Change, SegmentInfo, Snapshot
from morf_dist.inputs.sources import Entry
from morf_dist.search.pool import update_index
from morf_dist.search.similar_pairs import Pair, work_in_photos

Submit = Callable[[Sequence[Order]], Future[Built | None]]

_FEWEST_PHOTOS = 16


@dataclass
class Enrolment:
    """What a run did. Each photo of the source is added, replaced, unchanged or rejected."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    rejects: list[Reject] = field(default_factory=list)
    new_people: int = 0
    people: int = 0
    """Everyone in the gallery afterwards. If 0, a new gallery has not been created."""
    restored: list[str] = field(default_factory=list)
    """Who was brought back by `restore`: a removed name, or a name given a removed photo."""
    updated: int = 0
    """People who were there already, and whose attributes changed."""
    lookalikes: list[Pair] = field(default_factory=list)
    """Each new `subject` who clearly matches an `other` person. Both are enrolled."""


def enroll(
    entries: Iterable[Entry | Reject],
    gallery: Gallery | Location,
    *,
    connect: Callable[[int], AbstractContextManager[Executor]],
    settings: Mapping[str, Any] | None = None,
    model: Model | None = None,
    restore: bool = False,
    main_face: bool = False,
    attributes: Sequence[str] = (),
    details: Mapping[str, Details] | None = None,
    allow_conflicts: bool = False,
    guard: LookalikeGuard | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Enrolment:
    """Creates or adds to a gallery. An open `Gallery` spares reading its names again.

    `settings` are the `Recipe` fields that the user gave. `connect` gets the number of photos to
    do, and is called only if there are any. `restore` admits people removed before this run.
    With `main_face`, a photo of several people gives its most prominent face and is not rejected.
    `attributes` are the keys of the entries' columns to store. New people start with `details`.
    `allow_conflicts` skips the checks of faces against names. A `guard`, for the photos of one
    name, refuses a lookalike, who would otherwise be enrolled and reported.
    """
    destination = Destination(gallery, settings or {}, model)
    if attributes and destination.gallery:
        destination.gallery.require_format_2("attributes")
    with Backlog() as backlog:
        run = _Run(
            destination,
            backlog,
            restore,
            main_face,
            {} if details is None else details,
            allow_conflicts,
            guard,
            progress,
        )
        run.admit(entries, attributes)
        run.work(connect)
        if attributes and destination.gallery:
            # Old values, whether this run replaced them or one that was killed.
            finish_purge(destination.gallery)
        return run.summary()


class _Run:
    def __init__(
        self,
        destination: Destination,
        backlog: Backlog,
        restore: bool,
        main_face: bool,
        details: Mapping[str, Details],
        allow_conflicts: bool,
        guard: LookalikeGuard | None,
        progress: Callable[[int, int], None],
    ) -> None:
        self._destination, self._backlog, self._progress = destination, backlog, progress
        self._main_face, self._details = main_face, details
        self._start = destination.directory()
        self._allow_conflicts, self._guard = allow_conflicts, guard
        self._unchecked = Unchecked(self._start)
        self._restored = self._start.snapshot.version if restore else 0
        self._writer = Writer(destination.root / "segments")
        self._offered: set[str] = set()
        self._again: deque[Request] = deque()
        self._result = Enrolment()
        self._listed = self._done = self._ordered = 0

    def admit(self, entries: Iterable[Entry | Reject], attributes: Sequence[str]) -> None:
        under_former_names: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._listed += 1
            if isinstance(entry, Reject):
                self._result.rejects.append(entry)
                continue
            try:
                name = subject_name(entry.subject or "")
                if entry.columns or attributes:
                    entry = replace(entry, columns=stated_by(entry, attributes))
            except Rejected as reason:
                self._result.rejects.append(Reject(entry.path, str(reason), entry.subject))
                continue
            if self._start.successors(name):
                under_former_names[name].append(entry)
            else:
                self._admit(name, entry)
        for former, own in under_former_names.items():
            for name, entry in owners(self._destination.created(), former, own):
                self._admit(name, entry)

    def _admit(self, name: str, entry: Entry) -> None:
        gallery, start = self._destination.gallery, self._start
        if gallery and gallery.erased(start.snapshot, "name", name, self._restored):
            self._result.rejects.append(Reject(entry.path, REMOVED.format("person"), entry.subject))
            return
        known = start.has_file(name, source_of(entry), entry.stamp) and all(
            start.has_attribute(name, *pair)
            or (not self._restored and start.has_superseded(name, *pair))
            for pair in entry.columns.items()
        )
        self._backlog.add(name, entry, new=not known)
        if gallery and not (self._allow_conflicts or self._guard):
            self._unchecked.adopt(gallery, name)

    def work(self, connect: Callable[[int], AbstractContextManager[Executor]]) -> None:
        work, unchecked = self._backlog.work, self._unchecked
        if not work and not unchecked.names:
            return
        # Before a cluster is started, since making the recogniser checks the settings.
        heavy = self._destination.recogniser.relighter.joint_only
        size = work + work_in_photos(len(unchecked.names) * self._start.snapshot.people)
        with self._writer.discarding(keep=self._offered), connect(size) as executor:
            if work:
                self._enrol_backlog(executor, heavy)
            if unchecked.names:
                gallery = self._destination.created()
                self._result.lookalikes = find_lookalikes(gallery, unchecked.names, executor)
                unchecked.clear(gallery)
            elif work > FULL_PHOTOS and self._destination.gallery:
                update_index(self._destination.gallery, executor)

    def summary(self) -> Enrolment:
        result, gallery = self._result, self._destination.gallery
        result.unchanged = self._listed - result.added - result.replaced - len(result.rejects)
        result.people = gallery.snapshot().people if gallery else 0
        return result

    @property
    def _checked(self) -> bool:
        """Whether faces are checked against names, which takes a face network."""
        return not self._allow_conflicts and bool(self._destination.recogniser.matcher.network)

    def _enrol_backlog(self, executor: Executor, heavy: bool) -> None:
        requests = self._backlog.requests()
        with self._builders(executor, heavy) as submit:
            self._progress(0, self._backlog.work)
            self._pass(requests, submit, executor)
            while self._again:
                self._pass(requests, submit, executor)

    @contextmanager
    def _builders(self, executor: Executor, heavy: bool) -> Iterator[Submit]:
        """Tasks that share one builder, or for heavy fits a pool of builder actors."""
        to = self._destination
        arguments = (
            to.root.location,
            to.recipe,
            to.model,
            self._writer,
            self._restored,
            self._main_face,
            self._checked,
        )
        if not heavy:
            shared = executor.share(SegmentBuilder, *arguments)
            yield lambda orders: executor.submit(_build, shared, orders)
            return
        with closing(ActorPool(executor, SegmentBuilder, *arguments)) as builders:
            yield lambda orders: builders.call(SegmentBuilder.build, orders)

    def _pass(self, requests: Iterator[Request], submit: Submit, executor: Executor) -> None:
        sent: deque[tuple[list[Request], list[Order]]] = deque()

        def futures() -> Iterator[Future[Built | None]]:
            while batch := self._batch(
                requests, directory := self._destination.directory(), executor.cores
            ):
                sent.append((batch, [self._order(request, directory) for request in batch]))
                yield submit(sent[-1][1])

        for built in in_order(futures(), window=lambda: 2 * executor.cores):
            self._settle(*sent.popleft(), built)
            self._progress(self._done, self._backlog.work)

    def _batch(
        self, requests: Iterator[Request], directory: Directory, cores: int
    ) -> list[Request]:
        """Small at first, for an early commit, and at the end, so that cores finish together."""
        total = self._backlog.work
        fewest = min(_FEWEST_PHOTOS, math.ceil(total / (2 * cores)))
        size = min(self._ordered // cores, (total - self._ordered) // cores, FULL_PHOTOS)
        batch: dict[str, Request] = {}
        work = photos = 0
        gallery = self._destination.gallery
        while work < max(size, fewest) and photos < FULL_PHOTOS:
            request = self._again.popleft() if self._again else next(requests, None)
            if not request:
                break
            if gallery and directory.successors(request.name):
                request = replace(request, name=followed(gallery, request.name, self._start))
            if request.name in batch:  # Two people were merged during the run.
                self._again.appendleft(request)
                break
            batch[request.name] = request
            work += request.work
            photos += len(request.entries)
        self._ordered += work
        return list(batch.values())

    def _order(self, request: Request, directory: Directory) -> Order:
        at = directory.address(request.name)
        stored_at = (directory.snapshot.segments[at.segment], at.position) if at else None
        return Order(request.name, request.entries, stored_at, self._details.get(request.name))

    def _settle(self, batch: list[Request], orders: list[Order], built: Built | None) -> None:
        if not built:
            for request in batch:
                self._repeat(request, {})
            return
        rows = list(zip(orders, built.outcomes, strict=True))
        conflicts: Conflicts = {}
        if built.draft:
            gallery = self._destination.created()
            commit = DraftCommit(
                gallery, self._writer, self._restored, self._offered, self._newcomers
            )
            conflicts = commit.run(built.draft, [row for row in rows if row[1].written])
        for request, (order, outcome) in zip(batch, rows, strict=True):
            if request.name in conflicts:
                self._repeat(request, conflicts[request.name])
                continue
            self._reject(request, outcome.rejects)
            self._result.added += len(set(outcome.new.values())) - outcome.replaced
            self._result.replaced += outcome.replaced
            if outcome.written and not order.stored_at:
                self._result.new_people += 1
                if self._checked and not self._guard:
                    self._unchecked.add([order.name])
            self._result.updated += outcome.updated
            self._done += request.work
            if self._restored and outcome.written and self._was_removed(order, outcome):
                self._result.restored.append(request.name)

    def _newcomers(self, snapshot: Snapshot, draft: SegmentInfo) -> Change:
        """Checks a draft's new people before their commit, or marks them to be checked after it."""
        if self._checked and not self._guard:
            return self._unchecked.marking(draft.id)
        if self._checked and self._guard:
            self._guard.check(self._destination.created(), snapshot, draft)
        return Change()

    def _was_removed(self, order: Order, outcome: OrderResult) -> bool:
        keys = [("photo", digest) for digest in outcome.new.values()]
        keys += [filing(order.name, digest) for digest in outcome.new.values()]
        keys += [] if order.stored_at else [("name", order.name)]
        gallery = self._destination.created()
        return any(gallery.erased(self._start.snapshot, *key) for key in keys)

    def _repeat(self, request: Request, rejects: Mapping[int, str]) -> None:
        self._reject(request, rejects)
        entries = tuple(e for index, e in enumerate(request.entries) if index not in rejects)
        self._again.append(replace(request, entries=entries))
        self._ordered -= request.work

    def _reject(self, request: Request, reasons: Mapping[int, str]) -> None:
        self._result.rejects += (
            Reject(request.entries[index].path, reason, request.name)
            for index, reason in sorted(reasons.items())
        )


def _build(builder: Shared[SegmentBuilder], orders: Sequence[Order]) -> Built | None:
    return builder.get().build(orders)
