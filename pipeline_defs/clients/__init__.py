"""The doors to the outside: websites, spreadsheets and Google's services."""
