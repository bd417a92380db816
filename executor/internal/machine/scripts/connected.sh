# A script that has had to wait for the lock may have lost its connection meanwhile, and must then do nothing.
printf '\000' >&2
