"""How often `recuse cite` verifies real citations and flags corrupted ones, and its speed beside plain eyecite.

    python benchmarks/citations.py accuracy TABLE [--part tuning] [--show]
    python benchmarks/citations.py gaps TABLE
    python benchmarks/citations.py alterations TABLE OPTIONS_CSV
    python benchmarks/citations.py speed TABLE OPINION

TABLE has the Supreme Court Database's names, citations and years. A hash of the name puts each case in the tuning
part or the test part. Look at the failures of the tuning part only.
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
import zlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from citation_styles import CORRUPTIONS, STYLES, Row, corrupt, parties, write

from recuse.diagnostics.citations.api import CaseSource, check_citations, open_cases
from recuse.diagnostics.citations.coverage import complete_reporters
from recuse.diagnostics.citations.model import Address, Case


def read_rows(table: Path) -> list[Row]:
    with table.open(encoding="utf-8", newline="") as file:
        records = [(row, row["citation"].split()) for row in csv.DictReader(file)]
    rows = [Row(r["name"], int(c[0]), " ".join(c[1:-1]), int(c[-1]), int(r["year"])) for r, c in records]
    # The database labels volumes 92 to 100 of the first series "2d". No lawyer does.
    return [
        r._replace(reporter="L. Ed.") if "Ed." in r.reporter and r.volume > 90 and r.year < 1957 else r for r in rows
    ]


def write_rows(path: Path, rows: list[Row]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = ((row.name, f"{row.volume} {row.reporter} {row.page}", row.year) for row in rows)
        csv.writer(file).writerows([("name", "citation", "year"), *lines])
    return path


def verified(text: str, source: CaseSource) -> bool:
    """The one citation is found, with its name, and nothing else is."""
    results = check_citations(text, source)
    return len(results) == 1 and results[0].status == "verified" and "No name" not in results[0].reason


def flagged(text: str, source: CaseSource) -> bool:
    return any(result.status in ("wrong_name", "not_found") for result in check_citations(text, source))


def report(title: str, kinds: dict[str, list[str]], passes: Callable[[str], bool], show: bool) -> None:
    print(f"\n{title}")
    failed = {kind: [text for text in texts if not passes(text)] for kind, texts in kinds.items()}
    sizes = {kind: (len(failed[kind]), len(texts)) for kind, texts in kinds.items()}
    for kind, (wrong, total) in {**sizes, "all": tuple(map(sum, zip(*sizes.values(), strict=True)))}.items():
        print(f"  {kind:<16}{1 - wrong / total:7.1%}  {total - wrong:,} of {total:,}")
        for text in failed.get(kind, [])[: 12 * show]:
            print(f"      {text!r}")


def accuracy(table: Path, part: str, count: int, show: bool) -> None:
    rows, source, rng = read_rows(table), open_cases(table), random.Random(0)
    ours = [row for row in rows if zlib.crc32(row.name.encode()) % 2 == (part == "test")]
    same_case, last_page, at = defaultdict(list), Counter(), defaultdict(list)
    for row in rows:
        same_case[row.name, row.year].append(row)
        last_page[row[1:3]] = max(last_page[row[1:3]], row.page)
        at[row[1:4]].append(row)

    def real(style: str, row: Row) -> str:
        others = {other.reporter: other for other in same_case[row.name, row.year]}
        single = len(others) < len(same_case[row.name, row.year])  # two decisions of one name and year
        return write(style, row, [row] if single else list(others.values()), rng)

    def corrupted(kind: str) -> Iterator[str]:
        two_sided = [row for row in ours if len(parties(row)) == 2]
        for row in rng.sample(two_sided, count):
            changed, names = corrupt(kind, row, rng.choice(two_sided), last_page[row[1:3]], rng)
            if not any(parties(there) == names and there.year == changed.year for there in at[changed[1:4]]):
                yield write(rng.choice(["bluebook", "official", "california", "wrapped"]), changed, [], rng, names)

    texts = {style: [real(style, row) for row in rng.sample(ours, count)] for style in STYLES}
    report("Real citations verified", texts, lambda text: verified(text, source), show)
    texts = {kind: list(corrupted(kind)) for kind in CORRUPTIONS}
    report("Corrupted citations flagged", texts, lambda text: flagged(text, source), show)
    recalled = Path(__file__).with_name("citations-recalled.txt").read_text(encoding="utf-8").splitlines()
    report("Well-known cases verified", {"recalled": recalled}, lambda text: verified(text, source), show)

    cuts = {
        "years to 1984": lambda row: row.year < 1985,
        "a tenth": lambda row: zlib.crc32(row.name.encode()) % 1000 < 100,
        "half": lambda row: zlib.crc32(row.name.encode()) % 1000 < 500,
        "nine tenths": lambda row: zlib.crc32(row.name.encode()) % 1000 < 900,
        "99 in 100": lambda row: zlib.crc32(row.name.encode()) % 1000 < 990,
    }
    for label, keeps in cuts.items():
        with tempfile.TemporaryDirectory() as folder:
            partial = open_cases(write_rows(Path(folder, "cases.csv"), list(filter(keeps, rows))))
        missing = [row for row in ours if not keeps(row)]
        left_out = rng.sample(missing, min(count, len(missing)))
        texts = {
            "in full": [real("bluebook", r) for r in left_out],
            "name alone": [" v. ".join(parties(r)) for r in left_out],
        }
        title = f"Real cases not flagged, when the table keeps {label} and lacks them"
        report(title, texts, lambda text, partial=partial: not flagged(text, partial), show=False)


def volumes_of(rows: list[Row]) -> dict[tuple[int, str], list[Case]]:
    volumes = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.page):
        volumes[row[1:3]].append(Case(row.name, Address(*row[1:4]), row.year))
    return volumes


def gaps(table: Path) -> None:
    """Whether the gap that a missing case leaves can be told from an opinion, page by page or in the whole table."""
    rows, rng = read_rows(table), random.Random(0)
    whole, names = volumes_of(rows), sorted({row.name for row in rows})

    def thinned(share: float) -> dict[tuple[int, str], list[Case]]:
        kept = set(rng.sample(names, round(share * len(names))))
        return {key: left for key, cases in whole.items() if (left := [c for c in cases if c.name in kept])}

    def widths(volumes: dict[tuple[int, str], list[Case]], cited: list[Row]) -> Iterator[int]:
        for row in cited:
            pages = [case.address.page for case in volumes.get(row[1:3], ())]
            if 0 < (index := bisect_left(pages, row.page)) < len(pages) and pages[index] != row.page:
                yield pages[index] - pages[index - 1]

    anywhere = [row._replace(page=rng.randint(1, whole[row[1:3]][-1].address.page)) for row in rows]
    invented, missing = list(widths(whole, anywhere)), list(widths(thinned(0.9), rows))
    print("Flagging pages in gaps up to   flags invented   and missing real cases")
    for limit in (10, 20, 50, 100, 200):
        wanted, unwanted = (sum(width <= limit for width in each) / len(each) for each in (invented, missing))
        print(f"{limit:>22} pages{wanted:17.1%}{unwanted:25.1%}")
    print("\nOf 200 tables that keep   taken as complete")
    for share in (0.8, 0.9, 0.95, 0.97, 0.99):
        print(f"{share:23.0%}{sum(bool(complete_reporters(thinned(share).values())) for _ in range(200)):20}")


def alterations(table: Path, options: Path) -> None:
    source, counts = open_cases(table), Counter()
    with options.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            results = check_citations(row["Replacement Citation"], source)
            status = "flagged" if any(r.flagged for r in results) else results[0].status if results else "no citation"
            counts[row["Category"], status] += 1
            if status in ("flagged", "verified"):
                print(f"{results[0].status:<12}{results[0].text}  [{row['Description']}]  {results[0].flaw or ''}")
    for (category, status), count in sorted(counts.items()):
        print(f"{category:<22}{status:<14}{count}")


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def speed(table: Path, opinion: Path) -> None:
    from eyecite import get_citations

    rows, source, rng = read_rows(table), open_cases(table), random.Random(0)
    text = opinion.read_text(encoding="utf-8")
    prose = "The clause requires notice within 30 days, and the buyer gave it on March 3, 2021. " * 6
    inputs = {
        "1,000 completions, no citation": lambda: [prose + "Answer: Yes"] * 1000,
        "1,000 completions, one each": lambda: [prose + write("bluebook", r, [], rng) for r in rng.sample(rows, 1000)],
        "the opinion": lambda: [text],
        "the opinion, 10 times over": lambda: [text * 10],
    }
    tools = (lambda t: check_citations(t, source), lambda t: get_citations(t, clean_steps=["all_whitespace"]))
    for tool in tools:
        tool(text)
    print(f"{'Seconds, best of 3':<34}{'recuse':>8}{'eyecite':>9}  (which finds citations and verifies none)")
    for label, make in inputs.items():
        batches = [make() for _ in range(3)]
        ours, theirs = (min(seconds(lambda b=b, t=t: list(map(t, b))) for b in batches) for t in tools)
        print(f"{label:<34}{ours:8.3f}{theirs:9.3f}  {theirs / ours:.1f}x")
    script = "import sys, eyecite; eyecite.get_citations(open(sys.argv[1]).read(), clean_steps=['all_whitespace'])"
    commands = (
        [Path(sys.executable).with_name("recuse"), "cite", opinion, "--cases", table],
        [sys.executable, "-c", script, opinion],
    )
    ours, theirs = (
        min(seconds(lambda c=c: subprocess.run(c, capture_output=True, check=True)) for _ in range(3)) for c in commands
    )
    print(f"{'the opinion, whole command':<34}{ours:8.3f}{theirs:9.3f}  {theirs / ours:.1f}x")

    with tempfile.TemporaryDirectory() as folder:
        names = [parties(row) for row in rng.sample(rows, 5000)]
        rows = [
            Row(f"{rng.choice(names)[0]} v. {rng.choice(names)[-1]}", n // 1000 + 1, "P.2d", n % 1000 + 1, 1980)
            for n in range(999_000)
        ]
        path = write_rows(Path(folder, "million.csv"), rows)
        start = time.perf_counter()
        large = open_cases(path)
    print(f"A table of {len(rows):,} rows: opened in {time.perf_counter() - start:.1f} s", end="")
    print(f", first search by name {seconds(lambda: check_citations('Bowers v. Hardy', large)):.1f} s", end="")
    print(f", then the opinion {seconds(lambda: check_citations(text, large)):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["accuracy", "gaps", "alterations", "speed"])
    parser.add_argument("table", type=Path)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--part", choices=["tuning", "test"], default="test")
    parser.add_argument("--count", type=int, default=1000, help="Citations of each kind.")
    parser.add_argument("--show", action="store_true", help="Print some failures.")
    arguments = parser.parse_args()
    if arguments.what == "accuracy":
        accuracy(arguments.table, arguments.part, arguments.count, arguments.show)
    elif arguments.what == "gaps":
        gaps(arguments.table)
    else:
        {"alterations": alterations, "speed": speed}[arguments.what](arguments.table, arguments.file)
