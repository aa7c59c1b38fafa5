//! Asks MPI for a rank's neighbours in a communicator's topology.

use std::collections::HashMap;

use mpi_model::{Neighbor, Rank};

use super::{Handle, abi};

/// Those that it sends to, then those that it receives from, in the order of a neighbourhood collective's blocks.
/// `None` if the communicator has no topology.
pub fn neighbors(comm: Handle, Rank(rank): Rank) -> Option<[Vec<Option<Neighbor>>; 2]> {
    let (mut topology, mut counts, mut weighted) = (0, [0u32; 2], 0);
    let [outdegree, indegree] = counts.each_mut().map(|count| &raw mut *count);
    // SAFETY: each pointer is to an int, or to as many of them as MPI has just said that it writes.
    unsafe {
        pmpi!(c"PMPI_Topo_test", [comm, &raw mut topology]).then_some(())?;
        if topology == abi().MPI_CART {
            pmpi!(c"PMPI_Cartdim_get", [comm, outdegree]);
            let shifted = (0..*outdegree).flat_map(|dimension| {
                let (mut before, mut after) = (-1, -1);
                pmpi!(
                    c"PMPI_Cart_shift",
                    [comm, dimension, 1, &raw mut before, &raw mut after]
                );
                [before, after]
            });
            let ranks: Vec<i32> = shifted.collect();
            // What is sent in one direction arrives from the other.
            let numbered = |flip: u32| {
                (0u32..)
                    .zip(&ranks)
                    .map(|(edge, &rank)| neighbor(rank, edge ^ flip))
                    .collect()
            };
            Some([0, 1].map(numbered))
        } else if topology == abi().MPI_GRAPH {
            pmpi!(c"PMPI_Graph_neighbors_count", [comm, rank, outdegree]);
            let mut ranks = vec![-1; *outdegree as usize];
            pmpi!(
                c"PMPI_Graph_neighbors",
                [comm, rank, *outdegree, ranks.as_mut_ptr()]
            );
            Some([&ranks, &ranks].map(|ranks| in_order(ranks)))
        } else if topology == abi().MPI_DIST_GRAPH {
            pmpi!(
                c"PMPI_Dist_graph_neighbors_count",
                [comm, indegree, outdegree, &raw mut weighted]
            );
            let mut ranks = [*outdegree, *indegree].map(|count| vec![-1; count as usize]);
            let mut weights = vec![0i32; 1 + (*outdegree).max(*indegree) as usize];
            let ([to, from], weights) = (
                ranks.each_mut().map(|ranks| ranks.as_mut_ptr()),
                weights.as_mut_ptr(),
            );
            pmpi!(
                c"PMPI_Dist_graph_neighbors",
                [comm, *indegree, from, weights, *outdegree, to, weights]
            );
            Some(ranks.each_ref().map(|ranks| in_order(ranks)))
        } else {
            None
        }
    }
}

fn neighbor(rank: i32, edge: u32) -> Option<Neighbor> {
    let rank = Rank(rank.try_into().ok()?);
    Some(Neighbor { rank, edge })
}

/// In a graph, the nth edge to a rank pairs with that rank's nth edge from here.
fn in_order(ranks: &[i32]) -> Vec<Option<Neighbor>> {
    let mut edges = HashMap::new();
    let numbered = |&rank| {
        neighbor(
            rank,
            *edges.entry(rank).and_modify(|edge| *edge += 1).or_default(),
        )
    };
    ranks.iter().map(numbered).collect()
}
