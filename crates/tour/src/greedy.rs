//! The first tour: the shortest candidate edges that form paths, and then each path joined to the
//! nearest end of another.

use evolute_core::Halt;
use rayon::prelude::*;

use crate::Cities;
use crate::neighbours::Neighbours;

/// Once `halt` is due, the paths that are left are joined in any order.
pub(crate) fn greedy(cities: &Cities, neighbours: &Neighbours, halt: &Halt) -> Vec<u32> {
    let all = 0..cities.count() as u32;
    let mut edges: Vec<_> = all
        .clone()
        .flat_map(|from| neighbours.of(from).iter().map(move |to| (to.distance, from, to.city)))
        .collect();
    edges.par_sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut links: Vec<Vec<u32>> = vec![Vec::new(); all.len()];
    // For each end of a path, its other end.
    let mut far_end: Vec<u32> = all.clone().collect();
    for (_, from, to) in edges {
        let [a, b] = [from, to].map(|city| city as usize);
        if links[a].len() < 2 && links[b].len() < 2 && far_end[a] != to {
            links[a].push(to);
            links[b].push(from);
            let (first, last) = (far_end[a], far_end[b]);
            (far_end[first as usize], far_end[last as usize]) = (last, first);
        }
    }

    let mut ends: Vec<u32> = all.filter(|&city| links[city as usize].len() < 2).collect();
    let mut order = Vec::with_capacity(cities.count());
    let mut is_joined = vec![false; cities.count()];
    let mut next = Some(ends[0]);
    while let Some(start) = next {
        let (mut previous, mut city) = (start, start);
        order.push(start);
        while let Some(&onward) = links[city as usize].iter().find(|&&other| other != previous) {
            (previous, city) = (city, onward);
            order.push(city);
        }
        (is_joined[start as usize], is_joined[city as usize]) = (true, true);
        if halt.is_due() {
            next = std::iter::from_fn(|| ends.pop()).find(|&end| !is_joined[end as usize]);
            continue;
        }
        ends.retain(|&end| !is_joined[end as usize]);
        let nearest =
            ends.iter().map(|&end| (cities.distance(city, end), end)).min_by(|a, b| a.0.total_cmp(&b.0));
        next = nearest.map(|(_, end)| end);
    }
    order
}
