"""What the agent may see of the shop, and what it may ask to do."""

from tenfold import Context, Mount, Run, Tenfold, TenfoldError, workflow

from shop import DATABASE, transaction


class Crm(Mount):
    root = "/crm"
    description = "Our notes on customers, one file for each account. A file's name is the `account` of its orders."

    def list(self, context: Context, path: str):
        with transaction() as db:
            rows = db.execute(
                "SELECT slug, name FROM accounts WHERE tenant_id = ?", [context.user.attributes["tenant"]]
            )
            return [(f"/crm/{slug}", name) for slug, name in rows]

    def read(self, context: Context, path: str) -> str:
        # The model can ask for any path, listed or not, so this checks the tenant too.
        with transaction() as db:
            account = db.execute(
                "SELECT name, notes FROM accounts WHERE tenant_id = ? AND slug = ?",
                [context.user.attributes["tenant"], path.removeprefix("/crm/")],
            ).fetchone()
        if account is None:
            raise FileNotFoundError
        name, notes = account
        return f"# {name}\n\n{notes}"


@workflow(risk="Pays the customer back. It cannot be undone.")
def refund_order(order_id: int, run: Run) -> str:
    """Refund a paid order in full."""
    # Scopes do not reach into a workflow. The model chooses `order_id`, but it cannot choose `run`.
    with transaction() as db:
        refunded = db.execute(
            "UPDATE orders SET status = 'refunded' WHERE id = ? AND tenant_id = ? AND status = 'paid'",
            [order_id, run.attributes["tenant"]],
        ).rowcount
    if not refunded:
        raise TenfoldError(f"There is no paid order {order_id}.")
    return f"Refunded order {order_id}."


assistant = Tenfold(
    {
        "home": ".tenfold",
        # Once one table has a scope, those that have none are hidden, such as `users`.
        "databases": {"main": {"url": DATABASE, "scope": {"orders": "tenant_id = :tenant"}}},
    },
    mounts=[Crm()],
    workflows=[refund_order],
    tools=["List", "Read", "Grep", "QueryData", "RunWorkflow"],
)
