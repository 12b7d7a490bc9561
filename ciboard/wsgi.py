"""The WSGI application, for a server other than `ciboard serve`."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "ciboard.settings")
application = get_wsgi_application()
