"""The admin panel's pages. `urls` imports every module here, which adds its pages to the site."""
