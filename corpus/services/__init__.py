"""Operations that write to the database."""
