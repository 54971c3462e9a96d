"""The demo shop's actions. They run in the config's folder, and only once a person has approved."""

import html
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Literal

from tenfold import Run, TenfoldError, workflow

# Scopes do not reach into a workflow, so it keeps a user to their own store itself. The operator has no name.
IS_OWN = "(tenant_id = :tenant OR :user IS NULL)"


@workflow(risk="Pays the whole order back. It cannot be undone.")
def refund_order(order_id: int, run: Run) -> str:
    """Refund an order, and close its open tickets."""
    values = {"id": order_id, "user": run.user, "tenant": run.attributes.get("tenant")}
    refund = (
        f"UPDATE orders SET status = 'refunded' WHERE id = :id AND status <> 'refunded' AND {IS_OWN} RETURNING total"
    )
    with closing(sqlite3.connect("shop.db")) as shop, shop:
        if not (rows := shop.execute(refund, values).fetchall()):
            raise TenfoldError(f"Order {order_id} is refunded already, or is not this store's.")
        shop.execute("UPDATE tickets SET status = 'closed' WHERE order_id = :id", values)
    return f"Refunded {rows[0][0] / 100:.2f} on order {order_id}."


@workflow(risk="Replaces any earlier copy in the outbox.", timeout=30)
def render_report(report_id: int, run: Run, format: Literal["html", "txt"] = "html") -> str:
    """Put a published report in the outbox, as a file."""
    values = {"id": report_id, "user": run.user, "tenant": run.attributes.get("tenant")}
    with closing(sqlite3.connect("shop.db")) as shop:
        row = shop.execute(f"SELECT title, body FROM reports WHERE id = :id AND {IS_OWN}", values).fetchone()
    if not row:
        raise TenfoldError(f"This store has no report {report_id}.")
    page = '<!doctype html><meta charset="utf-8"><h1>{}</h1><pre>{}</pre>'.format(*map(html.escape, row))
    file = Path("outbox", f"report-{report_id}.{format}")
    file.parent.mkdir(exist_ok=True)
    file.write_text(page if format == "html" else "\n\n".join(row), "utf-8")
    return f"Wrote {file}."
