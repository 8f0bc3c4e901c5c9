"""What all of the dashboard's routes share: access control, errors, paging and rendering."""
