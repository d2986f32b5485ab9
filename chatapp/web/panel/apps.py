from django.contrib.admin import apps


class PanelAdminConfig(apps.SimpleAdminConfig):
    """Django's admin with our site. Pages load with the URLs, so commands start without them."""

    default = False
    default_site = "chatapp.web.panel.site.PanelSite"
