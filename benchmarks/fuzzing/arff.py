"""ARFF files, read as far as the dataset's hash."""

import gzip
from collections.abc import Iterator
from functools import partial
from random import Random

from benchmarks.fuzzing.mutation import NUMBERS, Case, awkward, mutated
from openmeta.data.arff import read_arff
from openmeta.data.readers import dataset_from_frame

SEEDS = [
    b"% note\n@relation r\n@attribute a numeric\n@attribute c {x,y}\n@data\n1.5,x\n?,y\n-2e3,?\n",
    b"@RELATION 'a b'\n@attribute 'it\\'s' integer [1,10]\n@attribute s string % note\n"
    b"@attribute c {'?',\"a,b\",\\u00e9}\n"
    b"@DATA\n1,'x\\ny','?'\n% note\n2, \"z\" ,\"a,b\",{2}\n",
    b"@relation r\n@attribute a real\n@attribute s string\n@attribute b {p,q}\n@attribute c {0,1}\n@data\n"
    b"{0 1,3 1}\n{}\n{1 'w',2 ?},{0.5}\n",
    b'@relation r\n@attribute d date\n@attribute e date "dd/MM/yy HH:mm Z"\n'
    b"@attribute a real\n@attribute c {x}\n@data\n"
    b"2001-04-03T12:12:12,'03/04/01 12:30 +0200',1,x\n?,?,2,x\n",
]
WORDS = [*"{},?'\"%\\[]", "{}", "\\777", "@relation", "@attribute", "@data", "numeric", "string", "date", "relational"]
_DATES = {
    "yyyy-MM-dd": ["2020-02-29", "0001-01-01", "9999-12-31", "2021-02-29"],
    "yyyy-MM-dd'T'HH:mm:ss.SSSX": ["0001-01-01T00:00:00.001+14:00", "9999-12-31T23:59:61.999-12:00"],
    "EEE d MMM yy h a z": ["Mon 1 Jan 99 12 PM UTC"],
    "D": ["366", "1"],
}


def cases(random: Random) -> Iterator[Case]:
    while True:
        content = generated(random) if random.random() < 0.6 else random.choice(SEEDS)
        if random.random() < 0.7:
            content = mutated(random, content, SEEDS, WORDS)
        if random.random() < 0.06:
            content = content.decode(errors="replace").encode(random.choice(["utf-16", "utf-16-be", "utf-32"]))
        if random.random() < 0.06:
            content = gzip.compress(content, mtime=0)
        if random.random() < 0.1:
            content = mutated(random, content, SEEDS, WORDS)
        yield content, partial(read, content)


def read(content: bytes) -> str:
    return dataset_from_frame(read_arff(content), None).hash


def generated(random: Random) -> bytes:
    columns = [_column(random) for _ in range(random.randint(1, 5))]
    columns.append(random.choice([("{x,y}", ["x", "y"])] * 4 + [_column(random)]))
    lines = [f"@relation {_word(random)}"]
    for position, (kind, _) in enumerate(columns):
        lines.append(f"@attribute {_word(random) if random.random() < 0.2 else position} {kind}")
    lines.append("@data")
    is_sparse = random.random() < 0.3
    for _ in range(random.choice((0, 1, 3, 30))):
        row = [random.choice([*values, "?"]) for _, values in columns]
        pairs = [f"{position} {value}" for position, value in enumerate(row) if random.random() < 0.5]
        lines.append("{" + ",".join(pairs) + "}" if is_sparse else random.choice((",", ",", " , ", "\t")).join(row))
        lines[-1] += f",{{{random.choice(NUMBERS)}}}" if random.random() < 0.03 else ""
    return random.choice(("\n", "\n", "\r\n", "\r")).join(lines).encode()


def _column(random: Random) -> tuple[str, list[str]]:
    """A type, and some values for it."""
    words = [_word(random) for _ in range(random.randint(0, 4))]
    pattern, dates = random.choice(list(_DATES.items()))
    if random.random() < 0.3:
        pattern = "".join(random.choices("yMdDHhmsSaEZXz'%-( \\", k=random.choice((1, 3, 40))))
    return random.choice(
        [
            ("numeric", ["1", "2.5", random.choice(NUMBERS)]),
            ("numeric", ["1", "2"]),
            ("{" + ",".join(words) + "}", words),
            ("string", words),
            (f'date "{pattern}"', [f"'{each}'" for each in dates]),
        ]
    )


def _word(random: Random) -> str:
    return random.choice(("'{}'", "'{}'", '"{}"', "w{}")).format(awkward(random))
