"""The shape of each kind of object, from which its canonical form is made."""
