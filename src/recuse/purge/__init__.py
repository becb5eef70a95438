"""`recuse purge`: one module for each store, which finds what that store holds of a dataset."""
