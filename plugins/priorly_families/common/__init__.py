"""Base classes and routines shared by several conjugate pairs."""
