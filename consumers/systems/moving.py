"""The CRM calls of a handover.

The moves are planned first and then sent in batches. Each batch is recorded before and after its
call.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db.models import F, QuerySet

from consumers.systems import closings, handovers, shares
from consumers.systems.connectors.base import Crm, Item
from consumers.systems.line import Line, may_change
from consumers.systems.models import Handover, Move, Stage, State
from consumers.systems.vocabulary import Fault
from outbox import db

MOST_TRIES = 2
FRESH_FOR = 30
"""How long a read of who holds each record is relied on, in seconds."""


class _InterruptedError(Exception):
    """The handover has been stopped, changed or undone, or an account is waiting to be closed."""


def take_turn(line: Line, handover_id: UUID) -> None:
    try:
        _Turn(line, handover_id).take()
    except _InterruptedError:
        return


class _Turn:
    def __init__(self, line: Line, handover_id: UUID) -> None:
        assert isinstance(line.connector, Crm)
        self._line, self._crm, self._id = line, line.connector, handover_id
        self._moves = Move.objects.filter(handover=handover_id).order_by("id")
        self._begun_as: object = None

    def take(self) -> None:
        with self._locked() as handover:
            if handovers.unread_accounts(handover).update(is_unsure=True):
                return
            is_back = handover.stage == Stage.RETURNING
            due = self._to_return(handover) if is_back else self._to_move(handover)
        if due is None:
            return
        if not due:
            self._plan(handover.remote_id)
            return
        holders = self._crm.holders([_item(move) for move in due])
        read_at = self._line.seconds
        with self._locked():
            sort = self._sort_returns if is_back else self._sort_moves
            ready = sort(due, holders, handover.remote_id)
        while ready and self._line.seconds - read_at <= FRESH_FOR:
            size = self._crm.at_once
            self._send({move: due[move] for move in ready[:size]}, is_back)
            del ready[:size]

    @contextmanager
    def _locked(self) -> Iterator[Handover]:
        with self._line.locked() as system:
            handover = handovers.ready(system).filter(id=self._id).first()
            if not (handover and may_change(system)):
                raise _InterruptedError
            self._begun_as = self._begun_as or (handover.stage, handover.successor_ids)
            if self._begun_as != (handover.stage, handover.successor_ids):
                raise _InterruptedError
            yield handover

    def _to_move(self, handover: Handover) -> dict[Move, str] | None:
        """Return the next moves, each with the remote id of its new holder.

        Return None if the handover must wait for a successor or for their account, and an empty
        dict if no move is planned.
        """
        among = handovers.successors(handover)
        self._moves.filter(state=State.PLANNED).exclude(successor_id__in=among).delete()
        if handover.successor_ids and not among:
            handovers.begin(handover, [], db.now())
            return None
        accounts = handovers.accounts_of(handover, among)
        planned = self._moves.filter(state=State.PLANNED)
        due = self._moves.filter(state=State.SENT) | planned.filter(successor_id__in=accounts)
        if found := list(due[: self._crm.checked_at_once]):
            return {move: accounts.get(move.successor_id, "") for move in found}
        if planned.exists() or not among:
            handovers.wait_for_accounts(
                handover, set(planned.values_list("successor_id", flat=True))
            )
            return None
        return {}

    def _to_return(self, handover: Handover) -> dict[Move, str] | None:
        due = self._moves.filter(state__in=[State.SENT, State.MOVED])
        if found := list(due.filter(tries__lt=MOST_TRIES)[: self._crm.checked_at_once]):
            return dict.fromkeys(found, handover.remote_id)
        if due.exists():
            handovers.halt(handover, Fault.REFUSED)
        else:
            handovers.end(handover)
        return None

    def _plan(self, leaver: str) -> None:
        """Plan a move for each record that the leaver holds now.

        The last plan finds nothing left to move. It serves as the read-back, and ends the handover,
        or halts it if some moves have failed.
        """
        work = self._crm.work_of(leaver)
        with self._locked() as handover:
            known = {_item(move): move for move in self._moves}
            stuck = [m for item, m in known.items() if item in work and m.state == State.MOVED]
            self._count_failure(self._of(stuck))
            gone = [m for item, m in known.items() if item not in work and m.state == State.FAILED]
            self._of(gone).delete()
            among = handovers.successors(handover)
            dealt = {item: move.successor_id for item, move in known.items()}
            new = shares.deal(work, among, dealt) if among else {}
            Move.objects.bulk_create(
                (
                    Move(handover=handover, kind=item.kind, item_id=item.id, successor_id=to)
                    for item, to in new.items()
                ),
                batch_size=db.INSERT_BATCH,
            )
            if self._moves.filter(state=State.PLANNED).exists() or not among:
                return
            if self._moves.filter(state=State.FAILED).exists():
                handovers.halt(handover, Fault.REFUSED)
            else:
                handovers.end(handover)

    def _sort_moves(
        self, due: dict[Move, str], holders: dict[Item, str], leaver: str
    ) -> list[Move]:
        """Update the moves from who holds each record now, and return those that can be sent.

        A move can be sent if its record is still the leaver's and its successor has an account. It
        is dropped if someone else has moved the record.
        """
        theirs = [move for move in due if holders.get(_item(move)) == leaver]
        arrived = [m for m in due if m.state == State.SENT and holders.get(_item(m)) == m.holder]
        self._of(theirs).update(state=State.PLANNED)
        self._of(arrived).update(state=State.MOVED)
        self._of(list(due.keys() - {*theirs, *arrived})).delete()
        return [move for move in theirs if due[move]]

    def _sort_returns(
        self, due: dict[Move, str], holders: dict[Item, str], leaver: str
    ) -> list[Move]:
        """Update the moves from who holds each record now, and return those to give back.

        Only a record that is still open, and still with its successor, is given back.
        """
        passed = [move for move in due if holders.get(_item(move)) == move.holder]
        back = [move for move in due if holders.get(_item(move)) == leaver]
        self._of(list(due.keys() - {*passed, *back})).update(state=State.KEPT)
        self._of(back).filter(state=State.SENT).delete()  # The record never left the leaver.
        self._of(back).update(state=State.RETURNED)
        self._of(passed).update(state=State.MOVED)
        return passed

    def _send(self, batch: dict[Move, str], is_back: bool) -> None:
        with self._locked():
            system = self._line.system
            if not system.fault and closings.waiting(system).filter(next_try_at=None).exists():
                raise _InterruptedError
            Handover.objects.filter(id=self._id).update(fault="")
            for holder in () if is_back else set(batch.values()):
                theirs = self._of([move for move in batch if batch[move] == holder])
                theirs.update(state=State.SENT, holder=holder)
        done = self._crm.assign({_item(move): holder for move, holder in batch.items()})
        with self._line.locked():  # Record the result even if the handover has since been stopped.
            moved = self._of([move for move in batch if _item(move) in done])
            failed = self._of([move for move in batch if _item(move) not in done])
            moved.update(state=State.RETURNED if is_back else State.MOVED)
            if is_back:
                failed.update(tries=F("tries") + 1)
            else:
                self._count_failure(failed)

    def _count_failure(self, moves: QuerySet[Move]) -> None:
        moves.update(state=State.PLANNED, tries=F("tries") + 1)
        moves.filter(tries__gte=MOST_TRIES).update(state=State.FAILED)

    def _of(self, moves: list[Move]) -> QuerySet[Move]:
        return self._moves.filter(id__in=[move.id for move in moves])


def _item(move: Move) -> Item:
    return Item(move.kind, move.item_id)
