"""The whole comparison of linewire with its peers, in memory and end to end."""
