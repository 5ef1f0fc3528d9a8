"""`roundsman registers`"""

import json
from types import SimpleNamespace
from typing import Annotated

import typer

from roundsman.cli import options
from roundsman.errors import RoundsmanError


def registers(
    site: options.SiteFolder,
    output: Annotated[str | None, typer.Argument(metavar="OUTPUT", help="Which, if there are several.")] = None,
    as_json: options.Json = False,
    csv: options.Csv = None,
) -> None:
    """Print the register map of a site's Modbus server. What it prints stays true when points come and go."""
    from roundsman.files import replacing
    from roundsman.outputs.modbus.chart import Row, rows_of
    from roundsman.outputs.modbus.numbering import Numbering
    from roundsman.outputs.settings import ModbusSettings
    from roundsman.reports.spreadsheet import csv_chunks
    from roundsman.reports.wording import aligned
    from roundsman.site.plans import plan_site
    from roundsman.site.settings import suggestion
    from roundsman.site.sitefile import FILE_NAME, read_text
    from roundsman.site.store.database import DATA

    options.check_output(csv, (".csv", ".txt"))
    plan = plan_site(site, read_text(site))
    servers = {name: each for name, each in plan.settings.outputs.items() if isinstance(each, ModbusSettings)}
    if not servers:
        raise RoundsmanError(f'{site / FILE_NAME}: has no output with kind = "modbus"')
    if output is None and len(servers) == 1:
        [output] = servers
    if output not in servers:
        raise RoundsmanError(f"name a Modbus output{suggestion(output or '', servers)}")
    server = servers[output]
    points = [
        SimpleNamespace(name=name, zones=point.zones, part_types=tuple(point.settings.models))
        for name, point in plan.points.items()
        if server.covers(name, point.settings.in_area)
    ]
    signals = {name: signal for name, signal in plan.settings.signals.items() if signal.output == output}
    rows = rows_of(server, Numbering.extended(site / DATA, points), points, signals)
    if csv:
        with replacing(csv) as file:
            file.writelines(csv_chunks(Row._fields, (row._asdict() for row in rows)))
    if as_json:
        print("\n".join(json.dumps(row._asdict()) for row in rows))
        return
    print(f"{output}: {server.target}, any unit identifier, 32-bit numbers {server.word_order}.")
    print("Addresses count from 0: address 0 is holding register 40001. Input registers and coils mirror them.\n")
    print(aligned([Row._fields, *rows]))
