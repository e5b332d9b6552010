"""The task of telling one outcome for each unit: a row of a table, or a user with events."""
