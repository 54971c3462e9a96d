import secrets

from django.core.management import BaseCommand

from shop.models import Tenant, User


class Command(BaseCommand):
    help = "Add two tenants, and print each user's password."

    def handle(self, **options):
        tea = Tenant.objects.create(name="Tea shop")
        tea.account_set.create(
            slug="acme", name="Acme Ltd", notes="Their teapot arrived cracked. We promised a refund."
        )
        tea.account_set.create(slug="birch", name="Birch Cafe", notes="Orders oolong every month.")
        tea.order_set.create(account="acme", item="teapot", cents=4500)
        tea.order_set.create(account="birch", item="oolong", cents=1800)

        coffee = Tenant.objects.create(name="Coffee shop")
        coffee.account_set.create(slug="zeta", name="Zeta Inc", notes="Their grinder is too loud.")
        coffee.order_set.create(account="zeta", item="grinder", cents=9900)

        users = [(tea, "ann", False), (tea, "lei", True), (coffee, "bob", False), (coffee, "eva", True)]
        for tenant, name, is_staff in users:
            password = secrets.token_urlsafe()
            User.objects.create_user(name, password=password, tenant=tenant, is_staff=is_staff)
            self.stdout.write(f"{name.upper()}={password}")
