"""What the agent may see of the shop, and what it may ask to do."""

from contextlib import contextmanager

from django.conf import settings
from django.db import close_old_connections
from tenfold import Context, Mount, Run, Tenfold, TenfoldError, workflow

from shop.models import Account, Order


@contextmanager
def closing_connections():
    """Do what Django does after a request, since mounts and workflows run in Tenfold's threads, outside any."""
    try:
        yield
    finally:
        close_old_connections()


class Crm(Mount):
    root = "/crm"
    description = "Our notes on customers, one file for each account. A file's name is the `account` of its orders."

    @closing_connections()
    def list(self, context: Context, path: str):
        accounts = Account.objects.filter(tenant=context.user.attributes["tenant"])
        return [(f"/crm/{account.slug}", account.name) for account in accounts]

    @closing_connections()
    def read(self, context: Context, path: str) -> str:
        # The model can ask for any path, listed or not, so this checks the tenant too.
        try:
            account = Account.objects.get(tenant=context.user.attributes["tenant"], slug=path.removeprefix("/crm/"))
        except Account.DoesNotExist:
            raise FileNotFoundError from None
        return f"# {account.name}\n\n{account.notes}"


@workflow(risk="Pays the customer back. It cannot be undone.")
@closing_connections()
def refund_order(order_id: int, run: Run) -> str:
    """Refund a paid order in full."""
    # Scopes do not reach into a workflow. The model chooses `order_id`, but it cannot choose `run`.
    if not Order.objects.filter(id=order_id, tenant=run.attributes["tenant"], status="paid").update(status="refunded"):
        raise TenfoldError(f"There is no paid order {order_id}.")
    return f"Refunded order {order_id}."


# One for the whole process. It opens at its first call, and any number of threads may share it.
assistant = Tenfold(
    {
        "home": str(settings.BASE_DIR / ".tenfold"),
        # Once one table has a scope, those that have none are hidden, such as Django's users and sessions.
        "databases": {
            "main": {"url": str(settings.DATABASES["default"]["NAME"]), "scope": {"orders": "tenant_id = :tenant"}}
        },
    },
    mounts=[Crm()],
    workflows=[refund_order],
    tools=["List", "Read", "Grep", "QueryData", "RunWorkflow"],
).sync()
