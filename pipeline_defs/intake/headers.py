"""Recognises a table's header row by the names that people and tools give their columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property, lru_cache


class ColumnRole(StrEnum):
    """What a column holds."""

    COMPANY = "company"
    WEBSITE = "website"
    PRICING_PAGE = "pricing_page"
    GROUP = "group"
    TITLE = "title"
    NOTES = "notes"


# Each list runs from the most specific name to the least. Names are compared without case,
# accents, spaces or punctuation.
_KNOWN_NAMES = {
    ColumnRole.COMPANY: """
        company, company name, employer, employer name, hiring company, organization, organisation,
        organization name, organisation name, firma, firmenname, unternehmen, unternehmensname,
        unternehmens, arbeitgeber, entreprise, société, raison sociale, employeur, empresa,
        razón social, compañía, azienda, società, ragione sociale, bedrijf, bedrijfsnaam, werkgever,
        företag, företagsnamn, virksomhed, firmanavn, selskap, yritys, yrityksen, firmy, pracodawca,
        společnost, společnosti, cég, cégnév, vállalat, companie, şirket, εταιρεία, компания,
        компании, организация, компанія, компанії, 会社名, 会社, 企業名, 企業, 社名, 公司, 公司名称,
        公司名稱, 企业名称, 회사, 회사명, 기업명, companies, business name, account name, org, firm,
        business, competitor, competitors, competitor name, wettbewerber, concurrent, competidor,
        brand, vendor, supplier, store, shop, account, client, customer
    """,
    ColumnRole.WEBSITE: """
        website, company website, website url, company website url, website link, company domain,
        domain, domain name, company url, company site, employer website, homepage, homepage url,
        web address, webseite, internetseite, internetadresse, firmenwebsite, site web,
        site internet, sitio web, página web, sito web, sito, webbplats, hemsida, hjemmeside,
        nettside, verkkosivu, strona www, strona internetowa, webové stránky, weboldal, honlap,
        web sitesi, ιστοσελίδα, сайт, веб-сайт, ウェブサイト, ホームページ, 网站, 網站, 官网, 网址,
        웹사이트, 홈페이지, domaine, dominio, domein, webpage, websites, domains, site url,
        store url, shop url, site, web, www
    """,
    ColumnRole.PRICING_PAGE: """
        pricing page, pricing page url, pricing page link, pricing url, pricing link, price page,
        prices page, price url, plans page, plans url, preisseite, page tarifs, page de tarifs,
        página de precios, página de preços, pagina prezzi, prijspagina, 料金ページ, pricing,
        price list, cennik
    """,
    ColumnRole.GROUP: """
        group, groups, tier, segment, segments, tags, tag, gruppe, groupe, grupo, gruppo, groep,
        grupa, segmento, группа, グループ
    """,
    ColumnRole.TITLE: """
        job title, title, position, position title, role, job role, job name, post title, vacancy,
        stellentitel, jobtitel, stelle, titel, poste, intitulé, titre, puesto, cargo, título,
        posizione, ruolo, titolo, functie, stanowisko, job
    """,
    ColumnRole.NOTES: """
        notes, note, comments, comment, remarks, remark, notizen, notiz, bemerkungen, bemerkung,
        anmerkungen, kommentar, remarques, commentaires, commentaire, notas, comentarios,
        observaciones, opmerkingen, notities, uwagi, description
    """,
}
# Words that leave a name's meaning as it is: `Name der Firma`, `job_company_name`. Any other
# word changes it: `Company size`, `Parent company`.
_NEUTRAL_WORDS = """
    name, names, nom, nombre, nome, naam, navn, namn, nimi, nazwa, název, név, neve, nume, adı,
    название, наименование, назва, of, the, or, der, des, oder, de, du, l, la, da, do, del, dell,
    della, van, het, current, target, hiring, job, lead, prospect, legal, official, primary, main
"""
# These hold LinkedIn links or job ads as often as websites.
_ADDRESS_NAMES = frozenset({"url", "link", "urls", "links"})
# These have no role, but show that a row is a header.
_LINK_NAMES = re.compile(
    r"(company|job|post)?linkedin(job|post|company|profile)?(url|link|page)?s?"
    r"|(job|post|posting)?(url|link)s?|lien|enlace"
)
_OTHER_NAMES = re.compile(rf"{_LINK_NAMES.pattern}|name|date|dateadded|datum|status|location")
_MAX_NAME_LENGTH = 60
_BRACKETED = re.compile(r"(?<=.)[(\[].*[)\]]", re.DOTALL)
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Header:
    """`columns` lists each role's columns, best match first. `score` counts recognised names."""

    names: Sequence[str] = ()
    columns: Mapping[ColumnRole, Sequence[int]] = field(default_factory=dict)
    address_columns: Sequence[int] = ()
    score: int = 0

    @property
    def filled_cells(self) -> int:
        return sum(bool(name.strip()) for name in self.names)

    def has_unique_name(self, column: int) -> bool:
        """Whether the column's name, given as a setting, would find it and no other."""
        keys = [_name_key(name) if len(name) <= _MAX_NAME_LENGTH else "" for name in self.names]
        return column < len(keys) and keys[column] != "" and keys.count(keys[column]) == 1

    @cached_property
    def link_columns(self) -> list[int]:
        return [at for at, name in enumerate(self.names) if _LINK_NAMES.fullmatch(_name_key(name))]

    @property
    def is_certain(self) -> bool:
        """One or two known names are not enough: a data row may hold `Client` and `LinkedIn`."""
        return self.score >= 3 or self.score == 2 == self.filled_cells


def read_header(cells: Sequence[str], configured: Mapping[ColumnRole, str]) -> Header:
    """Interprets the row as a header. A configured name replaces its role's known names."""
    chosen = {_name_key(name): role for role, name in configured.items()}
    found: list[tuple[int, int, ColumnRole]] = []
    addresses = []
    recognised = set()
    for column, cell in enumerate(cells):
        if len(cell) > _MAX_NAME_LENGTH or not (name := _name_key(cell)):
            continue
        known = _role_and_rank(cell)
        if name in chosen:
            found.append((0, column, chosen[name]))
        elif known and known[0] not in configured:
            found.append((known[1], column, known[0]))
        elif name in _ADDRESS_NAMES:
            addresses.append(column)
        elif not (known or _OTHER_NAMES.fullmatch(name)):
            continue
        recognised.add(name)
    columns: dict[ColumnRole, list[int]] = {}
    for _, column, role in sorted(found):
        columns.setdefault(role, []).append(column)
    return Header(cells, columns, addresses, len(recognised))


@lru_cache(maxsize=4096)
def _role_and_rank(name: str) -> tuple[ColumnRole, int] | None:
    """A name's role, and its rank among the names of that role."""
    known = _known_names()
    if _name_key(name) in known:
        return known[_name_key(name)]
    words = {_name_key(word) for word in _BETWEEN_WORDS.split(_BRACKETED.sub("", name))}
    words -= _neutral_words()
    addresses = words & _ADDRESS_NAMES
    if not words - addresses <= known.keys():
        return None
    roles = {known[word][0] for word in words - addresses}
    if roles == {ColumnRole.COMPANY} and not addresses:
        return ColumnRole.COMPANY, min(known[word][1] for word in words) + 1
    if roles and roles <= {ColumnRole.COMPANY, ColumnRole.WEBSITE}:
        return ColumnRole.WEBSITE, len(known)
    if roles - {ColumnRole.COMPANY} in ({ColumnRole.PRICING_PAGE}, {ColumnRole.GROUP}):
        return (roles - {ColumnRole.COMPANY}).pop(), len(known)
    return None


@cache
def _known_names() -> dict[str, tuple[ColumnRole, int]]:
    return {
        _name_key(name): (role, rank)
        for role, names in _KNOWN_NAMES.items()
        for rank, name in enumerate(names.split(","))
    }


@cache
def _neutral_words() -> set[str]:
    return {"", *map(_name_key, _NEUTRAL_WORDS.split(","))}


@lru_cache(maxsize=4096)
def _name_key(name: str) -> str:
    """Equal for `Company Name (optional)*` and `company_name`."""
    return letters_of(_BRACKETED.sub("", name[:_MAX_NAME_LENGTH]))


def letters_of(text: str) -> str:
    """The text without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
