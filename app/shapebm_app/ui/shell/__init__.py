"""The main window, which composes the features, with its menus and bars."""
