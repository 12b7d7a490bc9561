"""The home page and the search box."""

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse

from ciboard.access.visibility import visible_repositories
from ciboard.web.tables import Column, Table, render_page


def home(request: HttpRequest) -> HttpResponse:
    repositories = list(visible_repositories(request.user))
    if not repositories and not request.user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    wanted = request.GET.get("q", "").casefold()
    rows = [each for each in repositories if wanted in each.full_name.casefold()]
    table = Table("repositories", [Column("full_name", "Repository")], rows, request, empty="No repositories.")
    return render_page(request, "home.html", {"table": table})
