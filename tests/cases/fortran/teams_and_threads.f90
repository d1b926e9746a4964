! Teams and threads come in the numbers asked for, run at once, and share every form of loop among them.
! CLANG: 22
! BUILD: $FC -O1 $SRC -o a
! BUILD: $FC -O2 $(inline_loops $PREFIX) $SRC -o inlined
! RUN: OMP_NUM_THREADS=4 ./a && OMP_NUM_THREADS=4 ./inlined
! RUN: OMP_NUM_THREADS=4 OMP_CANCELLATION=true ./a
! RUN: OMP_NUM_THREADS=4 OMP_NUM_TEAMS=5 OMP_TEAMS_THREAD_LIMIT=2 ./a settings
! SECONDS: 120
program teams_and_threads
  use omp_lib
  implicit none
  integer, parameter :: n = 1003
  integer :: visits(n), team(n), thread(n), teams(n), threads(n), limit(n)

  call check(is_device(), 'the region runs on the device')
  if (command_argument_count() > 0) then
    call loop_without_clauses()
    call check(all(teams == 5) .and. all(limit == 2) .and. all(threads == 2), 'the variables are honoured')
    stop
  end if
  call combined_loops()
  call separate_loops()
  call teams_run_at_once()
  call inside_a_team()
  call from_host_threads()

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  logical function is_device()
    logical :: initial
    integer :: number, probe
    probe = 1
    !$omp target device(2) map(from: initial, number) map(to: probe)
    initial = omp_is_initial_device()
    number = omp_get_device_num()
    probe = 2
    !$omp end target
    is_device = .not. initial .and. number == 2 .and. probe == 1
  end function

  ! Whether the values are 0 to count - 1, each at least once.
  logical function spans(values, count)
    integer, intent(in) :: values(:), count
    integer :: k
    spans = all(values >= 0 .and. values < count) .and. all([(any(values == k), k = 0, count - 1)])
  end function

  subroutine loop_without_clauses()
    integer :: i
    visits = 0
    !$omp target teams distribute parallel do
    do i = 1, n
      visits(i) = visits(i) + 1
      thread(i) = omp_get_thread_num()
      threads(i) = omp_get_num_threads()
      teams(i) = omp_get_num_teams()
      limit(i) = omp_get_thread_limit()
    end do
    call check(all(visits == 1), 'each iteration runs once')
  end subroutine

  subroutine combined_loops()
    integer :: i, j, wanted, none
    integer(8) :: wide
    call loop_without_clauses()
    call check(all(threads == 4) .and. spans(thread, 4), 'a loop uses every thread')

    ! More teams than most machines have processors.
    wanted = 300
    visits = 0
    !$omp target teams distribute parallel do num_teams(wanted) thread_limit(3)
    do wide = n, 1, -1
      visits(wide) = visits(wide) + 1
      team(wide) = omp_get_team_num()
      teams(wide) = omp_get_num_teams()
      thread(wide) = omp_get_thread_num()
      threads(wide) = omp_get_num_threads()
      limit(wide) = omp_get_thread_limit()
    end do
    call check(all(visits == 1) .and. all(teams == 300) .and. spans(team, 300), 'num_teams')
    call check(all(limit == 3) .and. all(threads == 3) .and. spans(thread, 3), 'thread_limit')

    visits = 0
    !$omp target teams distribute parallel do collapse(2) num_teams(2)
    do i = 0, 58
      do j = 1, 17
        visits(17 * i + j) = visits(17 * i + j) + 1
      end do
    end do
    none = 0
    !$omp target teams distribute parallel do num_teams(2)
    do i = 1, none
      visits(i) = -1
    end do
    call check(all(visits == 1), 'collapsed and empty loops')
  end subroutine

  subroutine separate_loops()
    integer :: i, j, last
    integer(8) :: wide, inner
    visits = 0
    !$omp target teams distribute
    do i = 1, n
      visits(i) = visits(i) + 1
      team(i) = omp_get_team_num()
    end do
    call check(all(visits == 1) .and. spans(team, 4), 'distribute uses every thread')

    visits = 0
    !$omp target teams distribute num_teams(3) thread_limit(2)
    do wide = 0, 58
      !$omp parallel do num_threads(7)
      do inner = 17 * wide + 1, 17 * wide + 17
        visits(inner) = visits(inner) + 1
        team(inner) = omp_get_team_num()
        thread(inner) = omp_get_thread_num()
      end do
    end do
    call check(all(visits == 1) .and. spans(team, 3) .and. spans(thread, 2), 'the limit beats num_threads')

    visits = 0
    !$omp target parallel do num_threads(5) lastprivate(last) map(from: last)
    do j = 1, n, 2
      visits(j) = visits(j) + 1
      thread((j + 1) / 2) = omp_get_thread_num()
      last = j
    end do
    call check(all(visits(1::2) == 1) .and. all(visits(2::2) == 0) .and. last == n, 'a step and lastprivate')
    call check(spans(thread(:502), 5), 'num_threads')

    !$omp target parallel do if(parallel: last < 0)
    do j = 1, n
      threads(j) = omp_get_num_threads()
    end do
    call check(all(threads == 1), 'if')
  end subroutine

  ! Each thread of each team waits for all the others, so this ends only if they run at once.
  subroutine teams_run_at_once()
    integer :: arrived, seen
    arrived = 0
    !$omp target teams num_teams(2) map(tofrom: arrived)
    !$omp parallel private(seen)
    !$omp atomic
    arrived = arrived + 1
    seen = 0
    do while (seen < 4)
      !$omp atomic read
      seen = arrived
    end do
    !$omp end parallel
    !$omp end target teams
    call check(arrived == 4, 'two teams of two')
  end subroutine

  subroutine inside_a_team()
    integer :: owner(50, 0:1), nested(0:1), k
    owner = -1
    !$omp target teams num_teams(2) map(tofrom: owner)
    !$omp parallel
    !$omp masked
    do k = 1, 50
      !$omp task firstprivate(k)
      owner(k, omp_get_team_num()) = omp_get_num_teams()
      !$omp end task
    end do
    !$omp end masked
    !$omp end parallel
    !$omp end target teams
    call check(all(owner == 2), 'tasks know their team')

    nested = 0
    !$omp target teams num_teams(2) thread_limit(4) map(tofrom: nested)
    call omp_set_max_active_levels(2)
    !$omp parallel num_threads(2)
    !$omp parallel num_threads(9)
    if (omp_get_level() == 2 .and. omp_get_active_level() == 2 .and. omp_get_team_size(1) == 2) then
      !$omp atomic
      nested(omp_get_team_num()) = nested(omp_get_team_num()) + 1
    end if
    !$omp end parallel
    !$omp end parallel
    !$omp end target teams
    call check(all(nested == 4), 'nested regions share the limit')
    call check(omp_get_max_active_levels() == 1 .and. omp_get_max_threads() == 4, 'the host keeps its settings')
  end subroutine

  subroutine from_host_threads()
    integer :: round
    !$omp parallel num_threads(3) private(round)
    ! Unequal numbers of regions, so that a barrier that bound to the host's team would hang.
    do round = 0, 10 * omp_get_thread_num()
      call starts_afresh(omp_get_thread_num() + 1)
    end do
    !$omp end parallel
  end subroutine

  subroutine starts_afresh(wanted)
    integer, value :: wanted
    integer :: fresh, workers
    fresh = 0
    workers = 0
    !$omp target teams num_teams(wanted) reduction(+: fresh, workers)
    if (omp_get_thread_num() == 0 .and. omp_get_num_threads() == 1 .and. omp_get_level() == 0 .and. &
        .not. omp_in_parallel() .and. omp_get_ancestor_thread_num(0) == 0) fresh = fresh + 1
    !$omp parallel num_threads(2) reduction(+: workers)
    if (omp_in_parallel() .and. omp_get_level() == 1) workers = workers + omp_get_num_teams()
    !$omp end parallel
    !$omp end target teams
    call check(fresh == wanted .and. workers == 2 * wanted**2, 'a region does not join the host''s team')
  end subroutine
end program
