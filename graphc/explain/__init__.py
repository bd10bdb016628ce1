"""What the compiler made of a program, and where its time goes: as text and as a page."""
