//! Wire formats, sign-in and the catalog.
