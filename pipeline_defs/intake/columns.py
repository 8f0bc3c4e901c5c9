"""Recognises a table's header by the names that people and tools give their columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property, lru_cache


class Role(StrEnum):
    COMPANY = "company"
    WEBSITE = "website"
    PRICING_PAGE = "pricing_page"
    GROUP = "group"
    TITLE = "title"
    NOTES = "notes"


# Each list runs from the surest name to the least sure. Names are compared without case,
# accents, spaces or punctuation.
_USUAL_NAMES = {
    Role.COMPANY: """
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
    Role.WEBSITE: """
        website, company website, website url, company website url, website link, company domain,
        domain, domain name, company url, company site, employer website, homepage, homepage url,
        web address, webseite, internetseite, internetadresse, firmenwebsite, site web,
        site internet, sitio web, página web, sito web, sito, webbplats, hemsida, hjemmeside,
        nettside, verkkosivu, strona www, strona internetowa, webové stránky, weboldal, honlap,
        web sitesi, ιστοσελίδα, сайт, веб-сайт, ウェブサイト, ホームページ, 网站, 網站, 官网, 网址,
        웹사이트, 홈페이지, domaine, dominio, domein, webpage, websites, domains, site url,
        store url, shop url, site, web, www
    """,
    Role.PRICING_PAGE: """
        pricing page, pricing page url, pricing page link, pricing url, pricing link, price page,
        prices page, price url, plans page, plans url, preisseite, page tarifs, page de tarifs,
        página de precios, página de preços, pagina prezzi, prijspagina, 料金ページ, pricing,
        price list, cennik
    """,
    Role.GROUP: """
        group, groups, tier, segment, segments, tags, tag, gruppe, groupe, grupo, gruppo, groep,
        grupa, segmento, группа, グループ
    """,
    Role.TITLE: """
        job title, title, position, position title, role, job role, job name, post title, vacancy,
        stellentitel, jobtitel, stelle, titel, poste, intitulé, titre, puesto, cargo, título,
        posizione, ruolo, titolo, functie, stanowisko, job
    """,
    Role.NOTES: """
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
_LONGEST_NAME = 60
_ASIDE = re.compile(r"(?<=.)[(\[].*[)\]]", re.DOTALL)
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Header:
    """Each role's columns, surest first. `score` counts the names that were recognised."""

    names: Sequence[str] = ()
    columns: Mapping[Role, Sequence[int]] = field(default_factory=dict)
    address_columns: Sequence[int] = ()
    score: int = 0

    @property
    def filled_cells(self) -> int:
        return sum(bool(name.strip()) for name in self.names)

    def is_distinct(self, column: int) -> bool:
        """Whether the column's name, given as a setting, would find it and no other."""
        names = [_plain(name) if len(name) <= _LONGEST_NAME else "" for name in self.names]
        return column < len(names) and names[column] != "" and names.count(names[column]) == 1

    @cached_property
    def link_columns(self) -> list[int]:
        return [at for at, name in enumerate(self.names) if _LINK_NAMES.fullmatch(_plain(name))]

    @property
    def is_sure(self) -> bool:
        """A row of data can hold a known name or two, such as `Client` and `LinkedIn`."""
        return self.score >= 3 or self.score == 2 == self.filled_cells


def read_header(cells: Sequence[str], configured: Mapping[Role, str]) -> Header:
    """What the row would say if it were the header. A configured name replaces the usual ones."""
    chosen = {_plain(name): role for role, name in configured.items()}
    found: list[tuple[int, int, Role]] = []
    addresses = []
    recognised = set()
    for column, cell in enumerate(cells):
        if len(cell) > _LONGEST_NAME or not (name := _plain(cell)):
            continue
        usual = _usual_meaning(cell)
        if name in chosen:
            found.append((0, column, chosen[name]))
        elif usual and usual[0] not in configured:
            found.append((usual[1], column, usual[0]))
        elif name in _ADDRESS_NAMES:
            addresses.append(column)
        elif not (usual or _OTHER_NAMES.fullmatch(name)):
            continue
        recognised.add(name)
    columns: dict[Role, list[int]] = {}
    for _, column, role in sorted(found):
        columns.setdefault(role, []).append(column)
    return Header(cells, columns, addresses, len(recognised))


@lru_cache(maxsize=4096)
def _usual_meaning(name: str) -> tuple[Role, int] | None:
    """A name's role, and its rank among the names of that role."""
    usual = _usual_names()
    if _plain(name) in usual:
        return usual[_plain(name)]
    words = {_plain(word) for word in _BETWEEN_WORDS.split(_ASIDE.sub("", name))}
    words -= _neutral_words()
    addresses = words & _ADDRESS_NAMES
    if not words - addresses <= usual.keys():
        return None
    roles = {usual[word][0] for word in words - addresses}
    if roles == {Role.COMPANY} and not addresses:
        return Role.COMPANY, min(usual[word][1] for word in words) + 1
    if roles and roles <= {Role.COMPANY, Role.WEBSITE}:
        return Role.WEBSITE, len(usual)
    if roles - {Role.COMPANY} in ({Role.PRICING_PAGE}, {Role.GROUP}):
        return (roles - {Role.COMPANY}).pop(), len(usual)
    return None


@cache
def _usual_names() -> dict[str, tuple[Role, int]]:
    return {
        _plain(name): (role, rank)
        for role, names in _USUAL_NAMES.items()
        for rank, name in enumerate(names.split(","))
    }


@cache
def _neutral_words() -> set[str]:
    return {"", *map(_plain, _NEUTRAL_WORDS.split(","))}


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """`Company Name (optional)*` and `company_name` are one name."""
    return letters_of(_ASIDE.sub("", name[:_LONGEST_NAME]))


def letters_of(text: str) -> str:
    """The text without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
