"""The admin panel's frame and its audit log. Each app adds its pages in a module named `admin`."""
