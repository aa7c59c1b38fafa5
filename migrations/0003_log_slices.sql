-- The slice of a run that wrote an entry. Null for other kinds of job, and for older entries.
ALTER TABLE logs ADD slice integer;
