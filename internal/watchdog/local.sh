# Ends a program that runs beside Keelson when standard input ends, as it does with Keelson, or after some time.
# The arguments are its token, that time in seconds, and its temporary directory. The input is its process ID.
exec 4<&0
if read -r program; then
  sleep "$2" &
  timer=$!
  { read -r _ <&4; kill $timer; } &
  reader=$!
  wait $timer
  kill $reader
fi
end_processes "$1" 0 $program
rm -rf -- "$3"
