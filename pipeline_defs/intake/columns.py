"""Recognises a table's header, and what its columns hold."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache

from pipeline_defs.clients.sheets.formulas import column_index


class Role(StrEnum):
    COMPANY = "company"
    WEBSITE = "website"
    TITLE = "title"
    NOTES = "notes"


# Each list runs from the surest name to the least sure. Names are compared without case,
# accents, spaces or punctuation.
_USUAL_NAMES = {
    Role.COMPANY: """
        company, company name, name of company, employer, employer name, hiring company,
        organization, organisation, organization name, organisation name, firma, firmenname,
        unternehmen, unternehmensname, arbeitgeber, entreprise, nom de l'entreprise, société,
        employeur, empresa, nombre de la empresa, nome da empresa, compañía, azienda, società,
        bedrijf, bedrijfsnaam, werkgever, företag, virksomhed, selskap, yritys, pracodawca,
        společnost, şirket, компания, companies, business name, account name, org, firm, business,
        competitor, competitor name, brand, vendor, store, shop, account, client, customer
    """,
    Role.WEBSITE: """
        website, company website, website url, company website url, website link, company domain,
        domain, domain name, company url, company site, employer website, homepage, homepage url,
        web address, webseite, internetseite, firmenwebsite, site web, site internet, sitio web,
        página web, sito web, sito, webbplats, hemsida, hjemmeside, verkkosivu, strona www, сайт,
        domaine, dominio, domein, webpage, websites, site url, store url, shop url, site, web, www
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
# Any name of the company column, followed by one of these, names the website column.
_WEBSITE_ENDINGS = ("website", "websiteurl", "domain", "domainname", "homepage", "url")
# These hold LinkedIn links or job ads as often as websites.
_ADDRESS_NAMES = frozenset({"url", "link", "urls", "links"})
# These have no role, but show that a row is a header.
_OTHER_NAMES = re.compile(
    r"(company|job|post)?linkedin(job|post|company|profile)?(url|link|page)?s?"
    r"|(job|post|posting)(url|link)|date|dateadded|datum|status|location|lien|enlace"
)
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Header:
    """Each role's columns, surest first. `score` counts the names that were recognised."""

    columns: Mapping[Role, Sequence[int]] = field(default_factory=dict)
    address_columns: Sequence[int] = ()
    score: int = 0
    filled_cells: int = 0
    width: int = 0
    repeated_names: Sequence[str] = ()

    @property
    def is_sure(self) -> bool:
        """A row of data can hold a known name or two, such as `Client` and `LinkedIn`."""
        return self.score >= 3 or self.score == self.filled_cells == 2


def read_header(cells: Sequence[str], configured: Mapping[Role, str]) -> Header:
    """What the row would say if it were the header. A configured name replaces the usual ones."""
    names = [_plain(cell) if len(cell) <= _LONGEST_NAME else "" for cell in cells]
    claimed = {_plain(name) for name in configured.values()}
    columns: dict[Role, list[int]] = {}
    for role in Role:
        ranks = {_plain(configured[role]): 0} if role in configured else _usual_ranks(role)
        found = [
            (ranks[name], column)
            for column, name in enumerate(names)
            if name and name in ranks and (role in configured or name not in claimed)
        ]
        columns[role] = [column for _, column in sorted(found)]
    addresses = [column for column, name in enumerate(names) if name in _ADDRESS_NAMES]
    recognised = {names[column] for found in (*columns.values(), addresses) for column in found}
    recognised.update(name for name in names if _OTHER_NAMES.fullmatch(name))
    repeated = [
        cells[found[0]]
        for found in (columns[Role.COMPANY], columns[Role.WEBSITE])
        if len(found) > 1 and cells[found[0]] == cells[found[1]]
    ]
    filled_cells = sum(bool(cell.strip()) for cell in cells)
    return Header(columns, addresses, len(recognised), filled_cells, len(cells), repeated)


def lettered_column(name: str) -> int | None:
    """The column that a setting such as `company: B` means, for a table with no header."""
    return column_index(name) if re.fullmatch(r"[A-Z]{1,2}", name) else None


@lru_cache(maxsize=len(Role))
def _usual_ranks(role: Role) -> dict[str, int]:
    names = [_plain(name) for name in _USUAL_NAMES[role].split(",")]
    if role is Role.WEBSITE:
        names += [name + end for name in _usual_ranks(Role.COMPANY) for end in _WEBSITE_ENDINGS]
    return {name: rank for rank, name in enumerate(dict.fromkeys(names))}


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """`Company Name (optional)*` and `company_name` are one name."""
    name = re.sub(r"(?<=.)[(\[].*[)\]]", "", name, flags=re.DOTALL)
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))
