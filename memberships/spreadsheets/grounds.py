"""Classifies a reason for leaving, given as an article of the Labour Code or in everyday words."""

import re
from typing import Any

from memberships.spreadsheets import cells
from memberships.spreadsheets.choices import Meaning, phrase

_CLAUSES_OF_77 = {1: Meaning.AGREED, 3: Meaning.SELF_LEAVE, 4: Meaning.EXCLUDED}
"""The clauses of article 77. The others, such as the end of a fixed term, are nobody's choice."""
_ARTICLES = {
    71: Meaning.EXCLUDED,  # a failed probation
    78: Meaning.AGREED,
    79: Meaning.LEFT,
    80: Meaning.SELF_LEAVE,
    81: Meaning.EXCLUDED,
    83: Meaning.LEFT,
    84: Meaning.LEFT,
    278: Meaning.EXCLUDED,
}
_ARTICLE = re.compile(r"(?<![а-я])ст(?:\.|ать[а-я]+)? ?(\d+)")
_CLAUSE = re.compile(r"(?<![а-я])п(?:\.|ункт[а-я]*)? ?(\d+)")
_ORDINALS = ("перв", "втор", "трет", "четверт")
_OWN_WISH_ON_PROBATION = re.compile(r"(?<![а-я])ч(?:\.|аст[а-я]+)? ?4|собственн|работника")

# `_WHOLE` must match the whole of `cells.letters`, and `_WITHIN` may match any part of it.
_WHOLE = {
    Meaning.SELF_LEAVE: r"selfleave|left(bychoice)?|resigned|resignation|quit|voluntary"
    r"|(сам|сама)?(ушел|ушла)(сам|сама)?|уволил(ся|ась)(сам|сама)?|сж|псж|пособственному",
    Meaning.AGREED: r"(left)?by(mutual)?agreement|(уволена?|увольнение|уход|ушел|ушла)?(по)?"
    r"соглашени[юе]",
    Meaning.EXCLUDED: r"excluded(byagency)?|terminated|dismissed|fired|исключение"
    r"|(исключена?|уволена?)(агентством)?|сокращение|сокращена?",
}
_WITHIN = {
    Meaning.SELF_LEAVE: r"собств(енному|енное)?жел|инициатив[ае](работника|сотрудника|агента)"
    r"|(выход|уход)(ом)?напенсию",
    Meaning.AGREED: r"согл(ашени[юе])?сторон",
    Meaning.EXCLUDED: r"инициатив[ае](агентства|работодателя)|прогул|ликвидаци|утрат[аы]доверия"
    r"|сокращени[юе](штат|численност)|неудовлетворительн|не(прош|выдерж)[а-я]{,8}испыта",
    Meaning.LEFT: r"(истечени|окончани)[еюя]м?(срока|трудовогодоговора|договора)|смерть|призыв"
    r"|перевод[а-я]{,40}кдругомуработодателю|contract(ended|expired)|endofcontract",
}
_DENIED = re.compile(r"\bне (по|за)\b")


def of(cell: Any) -> Meaning | None:
    """Return the `Meaning` of a reason for leaving, or None if it is unknown or ambiguous."""
    typed, letters = phrase(cell)[:500], cells.letters(cell)[:500]
    for number, word in enumerate(_ORDINALS, 1):
        typed = re.sub(rf"\b{word}[а-я]*", str(number), typed)
    if ground := _by_article(typed):
        return ground
    found = {ground for ground, words in _WHOLE.items() if re.fullmatch(words, letters)}
    if not _DENIED.search(typed):
        found |= {ground for ground, words in _WITHIN.items() if re.search(words, letters)}
    return found.pop() if len(found) == 1 else None


def _by_article(typed: str) -> Meaning | None:
    for article in map(int, _ARTICLE.findall(typed)):
        if article == 77 and (clause := _CLAUSE.search(typed)):
            return _CLAUSES_OF_77.get(int(clause[1]), Meaning.LEFT)
        if article == 71 and _OWN_WISH_ON_PROBATION.search(typed):
            return Meaning.SELF_LEAVE
        if article in _ARTICLES:
            return _ARTICLES[article]
    return None
