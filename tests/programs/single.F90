! Single-precision arrays that are passed as double precision.
program single
  use mpi
  implicit none
  integer :: error
  real(4) :: mine(4), sums(4)
  character(len=8) :: mistake

  call MPI_Init(error)
  call get_command_argument(1, mistake)
  mine = 1
  if (mistake == 'wide') then
    call MPI_Allreduce(mine, sums, 4, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error) ! at: wide
  else
    call MPI_Allreduce(mine, sums, 4, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, error)
  end if
  call MPI_Finalize(error)
end program
