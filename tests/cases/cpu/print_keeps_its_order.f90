! What a region writes comes out in order with the host's output, and goes to the units that the host has opened.
! Without a symbol table the program's units are out of reach, and the host has to flush them.
! BUILD: $FC -O1 $SRC -o a && $FC -O1 -Wl,-s $SRC -o stripped && $FC -O1 -Wl,-s -rdynamic $SRC -o exported
! BUILD: printf 'host 1\ndevice 2\nhost 3\ndevice 4\nhost 5\n' > expected
! RUN: rm -f fort.*; for a in ./a ./exported; do $a > out && diff expected out && diff expected log && $a | diff expected - || exit; done
! RUN: script -qec ./a /dev/null | tr -d '\r' | diff expected -
! RUN: ./stripped flush > out && diff expected out && ./stripped flush | diff expected -
! RUN: "$PREFIX/bin/omptarget" run --check ./a flush > out && diff expected out
! RUN: ! ls fort.*
! NEEDS: script bsdutils
program main
  use omp_lib
  implicit none
  call print_to(6)
  if (command_argument_count() == 0) then
    open (10, file='log', status='replace')
    call print_to(10)
  end if
contains
  subroutine print_to(unit)
    integer, value :: unit
    write (unit, '(a,i2)') 'host', 1
    if (command_argument_count() > 0) flush (unit)
    !$omp target
    if (.not. omp_is_initial_device()) write (unit, '(a,i2)') 'device', 2
    !$omp end target
    write (unit, '(a,i2)') 'host', 3
    if (command_argument_count() > 0) flush (unit)
    !$omp target teams num_teams(2)
    if (omp_get_team_num() == 1) write (unit, '(a,i2)') 'device', 4
    !$omp end target teams
    write (unit, '(a,i2)') 'host', 5
  end subroutine
end program
