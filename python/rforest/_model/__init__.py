"""The stages of a fit as records, `Training` -> `Plan` -> `Fitted`, and all that needs no more than those."""
