from django.contrib.auth.views import LoginView
from django.urls import path

from shop import views

urlpatterns = [
    path("login", LoginView.as_view()),
    path("ask", views.ask),
    path("sessions", views.list_sessions),
    path("sessions/<session_id>", views.show_history),
    path("runs", views.list_runs),
    path("runs/<run_id>/approve", views.approve),
    path("runs/<run_id>/reject", views.reject),
]
