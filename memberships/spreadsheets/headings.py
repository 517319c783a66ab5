"""Guesses what a column holds, from its heading or else its cells. A guess is only a default."""

import re
from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError

from memberships.spreadsheets import cells, grounds
from memberships.spreadsheets.choices import phrase

_WHOSE = "(агента|сотрудника|работника|физ(ического)?лица)?"
_PATH = re.compile(
    r"^((сотрудник|работник|физ(ическое|\.)? ?лицо|ссылка|работа|(личные|кадровые) данные"
    r"|контактная информация|employee|user)[.,] ?)+(?=\w)|\.(наименование|представление|название)$"
)
"""The parts to strip from a 1C field path in a heading, like «Сотрудник.Должность.Название»."""
# Matched against `cells.letters`, in this order.
_HEADINGS = {
    "work_phone": r"(рабочий|раб|городской|домашний|другой|доп(олнительный)?)(прямой)?(тел|телефон)"
    r"|(тел|телефон)(рабочий|городской|домашний)|(work|office|home|business|other)phone"
    r"|телефонеслинетдругого|phoneifthereisnoother",
    "phone": r"контакты?|(номер|контактный|личный|моб(ильный)?|сот(овый)?)*"
    r"(тел|телефон|телефоны|телефона|моб|мобильный|мобильного|сотовый)"
    rf"(моб|мобильный|сотовый|личный)?{_WHOSE}|(мобильный|контактный)номер"
    r"|(mobile|cell|contact|primary)?(tel|telephone|phone|mobile|cell)(number|no|value)?",
    "full_name": rf"(фио|фамилияи?имя(и?отчество)?|имяи?фамилия|полноеимя){_WHOSE}|наименование"
    r"|физ(ическое)?лицо|агент|сотрудник|работник|пользователь|риелтор|риэлтор|fullname"
    r"|displayname|user|(agent|employee)(name)?",
    "last_name": rf"фамилия{_WHOSE}|surname|(last|family)name",
    "first_name": rf"имя(и?отчество)?{_WHOSE}|(first|given)?name",
    "middle_name": r"отчество|patronymic|middlename",
    "joined_at": r"(дата)?(прием|приема|найма|вступления|начала|трудоустройства)(наработу|работы)?"
    r"|принята?|начало(работы)?|работаетс|унасс|периодработыс|joined(at|on)?"
    r"|(join|hire|start)d?(date)?|datejoined|firstday",
    "left_at": r"(дата)?(увольн|увольнени[яе]|ухода|выхода|окончания|расторжения)"
    r"(работы|(трудового)?договора)?"
    r"|уволена?|окончание(работы)?|периодработыпо|lastday"
    r"|left(at|on)?|(leave|leaving|exit|end|termination)(date)?|dateleft",
    "reason": r"(причина|основание)(ухода|увольнения|выхода)?|(leave|exit)?reason(forleaving)?",
    "left_because": r"почемуушел|whytheyleft",
    "email": r"(рабоч(ий|ая)|личн(ый|ая)|work)?(email(address)?|mail|(эл(ектронная)?)?почта)"
    r"|почтовыйящик"
    r"|адресэл(ектронной)?почты",
    "login": r"логин|имяпользователя|учетнаязапись|аккаунт|никнейм|ник"
    r"|login|username|userprincipalname|samaccountname|account|nickname",
    "extension": r"внутренний(номер|телефон)|добавочный(номер)?|extension",
    "status": rf"(статус|состояние)({_WHOSE}|пользователя|учетнойзаписи)|(user|account)?status"
    r"|активность",
    "is_active": r"(сотрудник|пользователь|доступ|учетнаязапись)?актив(ен|на|ный|енна)|работает"
    r"|действ(ует|ующий)|вштате|числится|трудоустроен|неуволен|(is)?active"
    r"|(is)?enabled|(is)?employed|работаетдаилинет|workshereyesorno",
    "has_left": r"неактив(ен|на|ный)|неработает|в?архиве?|заблокирован|отключен|удален"
    r"|недействителен|деактивирован|inactive|disabled|deactivated|archived|ушелдаилинет|hasleft(yesorno)?",
    "personnel_number": r"таб(ельный)?(номер|no)?|(personnel|employee)(number|no|id)",
    "position": r"(текущая)?должность|position|jobtitle",
    "office": r"офис|филиал|отдел|(текущее)?подразделени[ея](организации)?"
    r"|office|branch|departments?",
    "default_office": r"офисеслиегонет|officeiftheyhavenone",
    "note": r"примечани[ея]|комментари[йи]|заметк[аи]|notes?|comments?",
    "import_error": r"ошибкаимпорта|importerror",
    "import_section": r"разделфайла|partofthefile",
    "joined_exactly": r"началоточно|joinedexact",
    "left_exactly": r"окончаниеточно|leftexact",
    "other_date": r"(дата|день)рожд(ения)?|др|родил(ся|ась)|born|birth(day|date)|dateofbirth"
    r"|дата(создания|изменения|регистрации)|последн(яяактивность|ийвход)"
    r"|другаядатанеувольнения|anotherdatenotalastday",
    "skip": r"title|адрес|город|пп|id|инн|снилс|паспорт|нечитать|donotread",
}
_TITLE = re.compile(
    r"спис|сотрудник|агент|риел|риэл|контакт|отдел|офис|филиал|штат|уволен|бывш|архив|работа"
    r"|list|staff|team|agent|employee|contact|office|former|report|export"
)
_GONE = re.compile(
    r"увол|\bуш(ел|ла|ли)\b|ушедш|расторг|не работа|исключ|бывш|неактив"
    r"|покинул|архив|сокращен|по собственному"
    r"|\b(left|fired|dismissed|terminated|resigned|quit|former|inactive|selfleave|excluded)"
    r"|зачеркнут|struck through|\(ув\b"
)
_AT_WORK = re.compile(
    r"(?<!не )\b(работающ|работают|действующ|активн|текущ|в штате|штатн|current|active|working)"
)
_FILTER = re.compile(
    r"отбор|фильтр|параметр|включая|в том числе|кроме|\bбез\b|исключая|=|равно"
    r"|заполнен|в списке|показыв|исключать|: ?(да|нет|истина|ложь)\b"
    r"|filter|including|excluding|except|without"
)
_SETTING = re.compile(r"^(отбор|параметры|фильтр|сортировка|filters?)( данных)? ?(:|$)|\bравно\b")
_ABOUT_EMPLOYMENT = re.compile(
    r"актив|работает|действ|числит|блок|отключ|статус|состояни|трудоустр|учетн"
    r"|activ|enabled|block|employed|status"
)
_SWITCHED_OFF = re.compile(
    r"(деактивирован|заблокирован|отключен|удален|выключен|приостановлен)[ао]?"
    r"|deactivated|disabled|suspended|blocked|deleted"
)
_OFFICE = re.compile(r"отдел|офис|филиал|департамент|подразделение|групп|сектор|office|department")


def role(heading: Any) -> str | None:
    typed = cells.text(heading)
    outside = re.sub(r"\((?!точно|exact).*\)|\[.*\]", "", typed[:200])
    if len(typed) > 100 or len(re.findall(r"\d", outside)) > 2:  # such as "тел. 8 999 …"
        return None
    word = cells.letters(_PATH.sub("", outside.lower().strip()))
    return next((name for name, words in _HEADINGS.items() if re.fullmatch(words, word)), None)


def may_say_who_left(heading: str) -> bool:
    return sounds_gone(heading) or bool(_ABOUT_EMPLOYMENT.search(phrase(heading)))


def is_end_of_contract(heading: str) -> bool:
    return bool(re.search(r"окончани.*(договор|контракт|испыт)", phrase(heading)))


def is_switched_off(cell: Any) -> bool:
    """Return whether the cell says that an account is disabled. Its owner may not have left."""
    return bool(cell and _SWITCHED_OFF.fullmatch(phrase(cell)))


def is_dismissed(cell: Any) -> bool:
    """Return whether the whole cell is a word such as "dismissed". `sounds_gone` matches a part."""
    words = r"уволена?|неактив(ен|на|ный)|в?архиве?|inactive|dismissed|fired|archived"
    return bool(cell and re.fullmatch(words, cells.letters(cell)))


def sounds_like_office(title: str) -> bool:
    return bool(_OFFICE.search(phrase(title)))


def is_setting(row: list[Any]) -> bool:
    """Return whether the row lists a report's settings, like «Отбор: Подразделение Равно …»."""
    return any(_SETTING.search(phrase(cell)) for cell in row[:10])


def is_person(cell: Any) -> bool:
    """Whether a cell that stands alone in its row may be a name, and not a title or a remark."""
    typed = cells.text(cell)
    is_short = bool(re.fullmatch(r"[^\d:;,!?*]+", typed)) and len(typed.split()) <= 3
    is_gone_word = " " not in typed and sounds_gone(typed)
    return is_short and not (is_gone_word or _TITLE.search(typed.lower()))


def sounds_gone(cell: Any) -> bool:
    return bool(cell and _GONE.search(phrase(cell)))


def sounds_at_work(title: str) -> bool:
    return bool(_AT_WORK.search(phrase(title)))


def is_title_of_leavers(title: str) -> bool:
    """Return whether the title heads a list of people who have left.

    A report's filter does not count, nor does a title that also mentions people at work.
    """
    return sounds_gone(title) and not (sounds_at_work(title) or _FILTER.search(phrase(title)))


def is_total(cell: Any) -> bool:
    return bool(re.match(r"(итого?|всего|общий итог|(grand )?total)\b", cells.text(cell).lower()))


def _reads_as(reader: Callable[[Any], object]) -> Callable[[Any], bool]:
    def test(cell: Any) -> bool:
        try:
            reader(cell)
        except ValidationError:
            return False
        return True

    return test


is_phone = _reads_as(cells.phone)
_CONTENT = {
    "phone": is_phone,
    "date": lambda cell: bool(re.match(r"\d{1,4}[./-]\d\d?[./-]\d", cells.text(cell))),
    "reason": lambda cell: grounds.of(cell) is not None,
    "words": lambda cell: bool(cells.letters(cell)) and not re.search(r"[\d@]", cells.text(cell)),
}


def kind(sample: list[Any]) -> str | None:
    """Return what at least half of the cells hold: `phone`, `date`, `reason`, `words` or None."""
    fits = (name for name, test in _CONTENT.items() if sum(map(test, sample)) * 2 >= len(sample))
    return next(fits, None) if sample else None
