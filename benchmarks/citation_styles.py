"""Writes a table's cases as lawyers cite them, and corrupts them. It shares no code or word list with recuse."""

import random
import re
from typing import NamedTuple


def pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in re.split(r",\s+", text.strip()))


BLUEBOOK = pairs("""
    Administration=Admin., Agricultural=Agric., Amalgamated=Amalg., America=Am., American=Am., Associates=Assocs.,
    Association=Ass'n, Assn.=Ass'n, Assurance=Assur., Atlantic=Atl., Authority=Auth., Automobile=Auto., Board=Bd.,
    Brotherhood=Bhd., Brothers=Bros., Building=Bldg., California=Cal., Casualty=Cas., Center=Ctr., Central=Cent.,
    Chemical=Chem., Chicago=Chi., Commission=Comm'n, Commissioner=Comm'r, Committee=Comm., Communications=Commc'ns,
    Community=Cmty., Company=Co., Consolidated=Consol., Construction=Constr., Continental=Cont'l, Corporation=Corp.,
    County=Cnty., Department=Dep't, Development=Dev., District=Dist., Eastern=E., Education=Educ., Electric=Elec.,
    Employees=Emps., Engineers=Eng'rs, Enterprises=Enters., Federal=Fed., Federation=Fed'n, Financial=Fin.,
    Florida=Fla., General=Gen., Hospital=Hosp., Illinois=Ill., Independent=Indep., Industries=Indus., Insurance=Ins.,
    International=Int'l, Laboratories=Labs., Louisiana=La., Machinery=Mach., Management=Mgmt., Manufacturing=Mfg.,
    Massachusetts=Mass., Medical=Med., Metropolitan=Metro., Michigan=Mich., Missouri=Mo., Mutual=Mut., National=Nat'l,
    New York=N.Y., New Jersey=N.J., North Carolina=N.C., Northern=N., Pacific=Pac., Pennsylvania=Pa., Petroleum=Petrol.,
    Pharmaceuticals=Pharms., Philadelphia=Phila., Products=Prods., Public=Pub., Publishing=Publ'g, Railroad=R.R.,
    Railway=Ry., Savings=Sav., School=Sch., Secretary=Sec'y, Service=Serv., Services=Servs., Society=Soc'y, Southern=S.,
    Steamship=S.S., Systems=Sys., Telephone=Tel., Texas=Tex., Transportation=Transp., United States=U.S.,
    University=Univ., Utilities=Utils., Virginia=Va., Washington=Wash., Western=W., and=&
""")
OFFICIAL = pairs("""
    Association=Assn., Board=Bd., California=Cal., Commission=Comm'n, Company=Co., Corporation=Corp., County=Cty.,
    Department=Dept., District=Dist., Education=Ed., Electric=Elec., Government=Govt., Insurance=Ins.,
    Manufacturers=Mfrs., Manufacturing=Mfg., Mutual=Mut., National=Nat., New York=N. Y., Railroad=R., Railway=R.,
    Services=Servs., Steamship=S. S., Transportation=Transp., University=Univ., Utilities=Util., and=&
""")
AGENCIES = pairs("""
    National Labor Relations Board=NLRB, Federal Trade Commission=FTC, Federal Communications Commission=FCC,
    Securities and Exchange Commission=SEC, Federal Power Commission=FPC, Interstate Commerce Commission=ICC,
    Immigration and Naturalization Service=INS, Equal Employment Opportunity Commission=EEOC,
    Environmental Protection Agency=EPA, Federal Election Commission=FEC, Federal Energy Regulatory Commission=FERC,
    Federal Deposit Insurance Corporation=FDIC, American Civil Liberties Union=ACLU, Tennessee Valley Authority=TVA,
    National Association for the Advancement of Colored People=NAACP, Federal Bureau of Investigation=FBI,
    Commissioner of Internal Revenue=Commissioner
""")
SPELLINGS = {
    "U.S.": ["U.S.", "U. S.", "US"],
    "S. Ct.": ["S. Ct.", "S.Ct.", "S Ct"],
    "L. Ed.": ["L. Ed.", "L.Ed.", "L Ed"],
    "L. Ed. 2d": ["L. Ed. 2d", "L.Ed.2d", "L Ed 2d"],
}
SENTENCES = [
    "{}.", "See {}.", "The claim fails. See, e.g., {}; see also Rule 12.", "In {}, the Court said otherwise.",
    "That was settled in {} and never doubted.", "It is so under the Fourteenth Amendment. {}.", "But cf. {} (dictum).",
    "Following {}, courts agree.", "The Supreme Court's decision in {} controls.", '"So ordered." {}.',
]  # fmt: skip
SURNAMES = [
    "Harrington",
    "Delgado",
    "Varghese",
    "Pennington",
    "Kowalczyk",
    "Thornbury",
    "Okafor",
    "Lindqvist",
    "Shaboon",
]
FIRMS = ["Riverbend Assocs.", "Meridian Ins. Co.", "Halvorsen Mfg. Corp.", "Northgate Airlines, Inc.", "City of Ashby"]
STYLES = ["bluebook", "official", "unabbreviated", "caption", "parallel", "california", "new_york", "wrapped", "short"]
CORRUPTIONS = ["one_party", "other_case", "near_name", "reversed", "page", "page_digits", "volume", "year", "reporter",
               "invented"]  # fmt: skip

_TWO_WORD_NAMES = re.compile(r"(New|North|South|West|Rhode|Puerto|United|San|Los|Van|De|La|St\.) ")
_NOT_A_PERSON = re.compile(
    r"\b(of|for|and|the|Co|Corp|Inc|Ltd|Llc|Lp|Llp|Gmbh|Bank|Union|Tribe|Nation|Club|Church|Fund|Trust|Council|City|Bar|Agency|Party|"
    rf"Court|College|Group|Lines|Airlines|Institute|Foundation|Bureau|Local|Plan|{'|'.join(BLUEBOOK)})\b|[&\d]|\.$"
)


class Row(NamedTuple):
    name: str
    volume: int
    reporter: str
    page: int
    year: int


def _party(caption: str, year: int, abbreviations: dict[str, str]) -> str:
    """Bluebook rule 10.2: the first party only, with no office, alias or given name."""
    text = re.sub(
        r"[^\W\d]+(?:'[sS]\b)?", lambda word: word[0].capitalize(), caption.replace("\x92", "'").replace("\x96", "-")
    )
    text = re.sub(r"(?<=\w )(Of|The|And|For|At|In|On|To|Ex Rel)\b", lambda word: word[0].lower(), text)
    text = re.sub(r"(?<=of )The\b|(?<=for )The\b", "the", text).removeprefix("The ")
    text = re.split(r",? Et (?:Al|Ux|Vir)\b|,(?! (?:Inc|Ltd)\b)| \(", text)[0].strip().replace("States.", "States")
    for agency, initials in AGENCIES.items():
        if text == agency and abbreviations:
            return initials
    # The table gives given names from 1990 on.
    if year >= 1990 and not _NOT_A_PERSON.search(text) and not _TWO_WORD_NAMES.match(text) and text.count(" ") < 4:
        return text.split()[-1]
    if text in abbreviations:
        return text
    for word, short in abbreviations.items():
        text = re.sub(rf"\b{re.escape(word)}(?![\w'-])", short, text)
    return text


def parties(row: Row, abbreviations: dict[str, str] = BLUEBOOK) -> list[str]:
    if special := re.match(r"(in re|ex parte) (.*)", row.name, re.I):
        return [f"{special[1].capitalize()} {_party(special[2], row.year, abbreviations)}"]
    return [_party(side, row.year, abbreviations) for side in re.split(r" v\.? ", row.name, maxsplit=1)]


def write(style: str, row: Row, parallels: list[Row], rng: random.Random, names: list[str] | None = None) -> str:
    abbreviations = {"official": OFFICIAL, "unabbreviated": {}}.get(style, BLUEBOOK)
    names = names or parties(row, abbreviations)
    name = row.name if style == "caption" else " v. ".join(names)
    usual, other, bare = SPELLINGS[row.reporter]
    volume, page, year = row.volume, row.page, row.year
    pin = rng.choice(["", f", {page}", f", {page + 1}", f", {page}-{page + 1}", f", {page + 1} n.3"])
    text = f"{name}, {volume} {other if style == 'official' else usual} {page}{pin} ({year})"
    if style == "parallel":
        text = f"{name}, {', '.join(f'{r.volume} {SPELLINGS[r.reporter][1]} {r.page}' for r in parallels)} ({year})"
    elif style == "california":
        text = f"{name} ({year}) {volume} {usual} {page}{pin}"
    elif style == "new_york":
        text = f"{name.replace(' v. ', ' v ')}, {volume} {bare} {page}{pin} [{year}]"
    elif style == "wrapped":
        text = re.sub(" ", lambda _: rng.choice(["\n   ", "\xa0", " ", " ", " "]), text.replace(name, f"*{name}*"))
    elif style == "short":
        text = f"{names[-1] if names[0] == 'United States' else names[0]}, {volume} {usual} at {page + 1}"
        return rng.choice(SENTENCES[:3]).format(text)
    return rng.choice(SENTENCES).format(text)


def _near(name: str, rng: random.Random) -> str:
    """Hardwick to Hardy: the longest word keeps its start and takes another ending."""
    word = max(re.findall(r"[A-Za-z]+", name), key=len)
    ending = rng.choice([end for end in ("y", "man", "ton", "ley", "berg") if not word.endswith(end)])
    return name.replace(word, word[: max(3, len(word) // 2)] + ending)


def corrupt(kind: str, row: Row, other: Row, last_page: int, rng: random.Random) -> tuple[Row, list[str]]:
    names, side = parties(row), rng.randrange(2)
    if kind == "one_party":
        names[side] = rng.choice(SURNAMES + FIRMS)
    elif kind == "other_case":
        names = parties(other)
    elif kind == "near_name":
        names[side] = _near(names[side], rng)
    elif kind == "reversed":
        names.reverse()
    elif kind == "page":
        row = row._replace(page=abs(row.page + rng.choice([-1, 1]) * rng.randint(1, 60)) or 2)
    elif kind == "page_digits":
        digits = str(row.page)
        row = row._replace(page=int(digits[:-2] + digits[:-3:-1]))
    elif kind == "volume":
        row = row._replace(volume=abs(row.volume + rng.choice([-20, -9, -2, -1, 1, 2, 9, 20])))
    elif kind == "year":
        row = row._replace(year=row.year + rng.choice([-10, -3, -1, 1, 2]))
    elif kind == "reporter":
        row = row._replace(reporter=rng.choice([name for name in SPELLINGS if name != row.reporter]))
    else:
        row = row._replace(page=rng.randint(1, last_page))
        names = [rng.choice(SURNAMES), rng.choice([*FIRMS, "United States"])]
    return row, names
