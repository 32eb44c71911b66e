#!/bin/sh
# Runs gputally on the libraries that came with it. The programs that it starts get the system's.
home=$(readlink -f "$0")
home=${home%/bin/*}
exec "$home/lib/ld.so" --argv0 gputally \
  --library-path "$home/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:/usr/lib64" \
  "$home/libexec/gputally" "$@"
