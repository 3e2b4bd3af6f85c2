import csv

import pytest


@pytest.fixture
def write_csv(tmp_path):
    def write(rows, header="strand,at,text"):
        with (path := tmp_path / "rows.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header.split(","), *rows])
        return path

    return write


@pytest.fixture
def run_import(rig, write_csv):
    return lambda rows, *options, **layout: rig.cli("import", write_csv(rows, **layout), "--json", *options)
