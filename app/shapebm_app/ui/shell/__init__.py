"""The main window, which combines the features, and its menus and bars."""
