! One program for all three Fortran bindings, chosen by -DBINDING. The argument chooses the mistake.
program bindings
#if BINDING == 2008
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
#if BINDING == 2008
  type(MPI_Request) :: request
#else
  integer :: request
#endif
  character(len=20) :: mistake
  integer :: error, rank, ranks
  real(8) :: mine(3), first, second
  real(8), allocatable :: everyone(:)
  type :: grid
    integer :: n
    real(8), allocatable :: u(:)
  end type
  type(grid) :: mesh
  common /pair/ first, second

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call get_command_argument(1, mistake)
  mine = rank

  allocate(everyone(merge(5, 3 * ranks, mistake == 'allocatable'))) ! at: allocatable_block
  call MPI_Gather(mine, 3, MPI_REAL8, everyone, 3, MPI_REAL8, 0, MPI_COMM_WORLD, error) ! at: allocatable
  call MPI_Allreduce(MPI_IN_PLACE, mine, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Bcast(first, 2, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, error)
  call MPI_Ibarrier(MPI_COMM_WORLD, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  if (mistake == 'kind') call MPI_Bcast(mine, 3, MPI_REAL, 0, MPI_COMM_WORLD, error) ! at: kind
  allocate(mesh%u(4), source=0d0)
  call MPI_Bcast(mesh%u, 4, merge(MPI_REAL, MPI_REAL8, mistake == 'part'), 0, MPI_COMM_WORLD, error) ! at: part
  call local_array(merge(5, 4, mistake == 'local'))
  if (mistake == 'abort' .and. rank == 1) call MPI_Abort(MPI_COMM_WORLD, 4, error) ! at: abort
  call MPI_Finalize(error)

contains

  subroutine local_array(length)
    integer, intent(in) :: length
    real(8) :: edge(4)
    edge = 0
    call through_dummy(edge, length)
  end subroutine

  ! An old habit: the dummy's bounds say nothing of the array's.
  subroutine through_dummy(values, length)
    integer, intent(in) :: length
    real(8) :: values(1)
    call MPI_Bcast(values, length, MPI_REAL8, 0, MPI_COMM_WORLD, error) ! at: local
  end subroutine
end program
