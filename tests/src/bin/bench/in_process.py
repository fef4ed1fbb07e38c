"""Usage: in_process.py chdb|duckdb FOLDER

Runs each line of standard input as SQL, and answers with a line of JSON: the seconds that it
took, and its result as rows of text.
"""

import csv
import io
import json
import sys
import time
from collections.abc import Callable

Timed = tuple[float, list[list[str]]]


def open_chdb(folder: str) -> Callable[[str], Timed]:
    from chdb.session import Session

    session = Session(folder)

    def run(sql: str) -> Timed:
        start = time.perf_counter()
        result = session.query(sql, "CSV")
        return time.perf_counter() - start, list(csv.reader(io.StringIO(result.data())))

    return run


def open_duckdb(folder: str) -> Callable[[str], Timed]:
    import duckdb

    connection = duckdb.connect(f"{folder}/posts.duckdb")
    connection.execute("SET enable_progress_bar = false")

    def run(sql: str) -> Timed:
        start = time.perf_counter()
        rows = connection.execute(sql).fetchall()
        return time.perf_counter() - start, [[str(value) for value in row] for row in rows]

    return run


if __name__ == "__main__":
    run = {"chdb": open_chdb, "duckdb": open_duckdb}[sys.argv[1]](sys.argv[2])
    for line in sys.stdin:
        print(json.dumps(run(line)), flush=True)
