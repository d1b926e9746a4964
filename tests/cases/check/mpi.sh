# Makes the command `./two_ranks LIBRARY ARGUMENT...`, which runs the program ./LIBRARY with that library's launcher.
IGNORED='note|dropped-writes'
cat > two_ranks <<'END'
#!/bin/sh
case $1 in
  mpich) exec mpirun.mpich -launcher fork -iface lo -n 2 "./$@" ;;
  # Open MPI would otherwise kill a rank when the other has failed, before it has reported.
  *) mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader --mca plm_rsh_agent false -n 2 \
       sh -c '"$@" || echo $? > status' - "./$@" && exit $(cat status 2>/dev/null; rm -f status) ;;
esac
END
chmod +x two_ranks
