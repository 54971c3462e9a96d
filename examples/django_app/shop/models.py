from django.contrib.auth.models import AbstractUser
from django.db import models


class Tenant(models.Model):
    name = models.CharField(max_length=100)


class User(AbstractUser):
    tenant = models.ForeignKey(Tenant, models.CASCADE)


class Account(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    slug = models.SlugField()
    name = models.CharField(max_length=100)
    notes = models.TextField()

    class Meta:
        unique_together = ("tenant", "slug")


class Order(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    account = models.SlugField()
    item = models.CharField(max_length=100)
    cents = models.PositiveIntegerField()
    status = models.CharField(max_length=10, default="paid")

    class Meta:
        db_table = "orders"  # The agent sees the table's name, as the folder /orders.
