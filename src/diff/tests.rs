use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use alloc::{format, vec};
use std::collections::{HashMap, HashSet};

use proptest::prelude::*;
use serde::{Deserialize, Serialize, Serializer};

use super::{states, values};
use crate::codec;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Order {
    Idle,
    Move { x: i32, y: i32 },
    Then(Box<Order>),
    All(Vec<Order>, Option<u8>),
    ByName(BTreeMap<String, Order>),
}

fn text<T: Serialize>(left: T, right: T) -> String {
    values(&left, &right).to_string()
}

fn bytes(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::new();
    codec::encode(value, &mut out).unwrap();
    out
}

#[test]
fn structs_give_their_field_names() {
    #[derive(Serialize)]
    struct Hp(u8);
    #[derive(Serialize)]
    struct At(i8, i8);
    #[derive(Serialize)]
    struct Unit {
        hp: Hp,
        at: At,
        flags: [bool; 2],
        #[serde(skip_serializing_if = "Option::is_none")]
        mark: Option<char>,
    }
    let unit = |hp, y, flag, mark| Unit { hp: Hp(hp), at: At(0, y), flags: [true, flag], mark };
    assert_eq!(
        text(unit(40, -1, true, None), unit(39, 1, false, Some('x'))),
        "hp: 40 != 39\nat.1: -1 != 1\nflags[1]: true != false\nmark: (absent) != Some('x')"
    );
}

#[test]
fn enums_are_entered_only_when_the_variant_is_the_same() {
    let to = |x| Order::Move { x, y: 2 };
    assert_eq!(text(to(1), to(3)), "Move.x: 1 != 3");
    assert_eq!(text(to(1), Order::Idle), "Move { x: 1, y: 2 } != Idle");
    let all = |limit| Order::All(vec![], limit);
    assert_eq!(text(all(Some(1)), all(Some(2))), "All.1: 1 != 2");
    assert_eq!(text(Some(None::<u8>), None), "Some(None) != None");
}

#[test]
fn maps_are_compared_by_key() {
    let left = BTreeMap::from([("a", 1), ("b", 2), ("c", 3)]);
    let right = BTreeMap::from([("b", 2), ("c", 4), ("d", 5)]);
    assert_eq!(
        text(left, right),
        "[\"a\"]: 1 != (absent)\n[\"c\"]: 3 != 4\n[\"d\"]: (absent) != 5"
    );
}

#[test]
fn hash_order_is_no_difference_but_is_mentioned() {
    let map = || (0..100).map(|n| (n, n)).collect::<HashMap<u8, u8>>();
    let saved = states::<BTreeMap<u8, u8>>(&bytes(&map()), &bytes(&map())).unwrap();
    for diff in [values(&map(), &map()), saved] {
        assert!(diff.is_equal());
        assert!(diff.to_string().contains("hash order"), "{diff}");
    }
    let set = bytes(&(0..100).collect::<HashSet<u8>>());
    let diff = states::<HashSet<u8>>(&set, &set).unwrap();
    assert_eq!(diff.to_string(), "no field differs");
}

#[test]
fn a_missing_element_does_not_shift_the_rest() {
    let all: Vec<u32> = (0..1000).collect();
    let mut fewer = all.clone();
    fewer.remove(17);
    assert_eq!(text(&all, &fewer), "len(): 1000 != 999\n[17]: 17 != (absent)");
    assert_eq!(text(vec![7, 7], vec![7; 3]), "len(): 2 != 3\n[2]: (absent) != 7");
    assert_eq!(text(vec![1, 9], vec![2, 3, 9]), "len(): 2 != 3\n[0]: 1 != 2\n[1]: (absent) != 3");
}

#[test]
fn floats_are_compared_by_their_bits() {
    assert!(values(&f32::NAN, &f32::NAN).is_equal());
    assert_eq!(text(0.0, -0.0), "0.0 != -0.0");
    assert_eq!(text(0.1 + 0.2, 0.3), "0.30000000000000004 != 0.3");
    assert_eq!(
        text(f32::from_bits(0x7fc0_0000), f32::from_bits(0xffc0_0000)),
        "NaN(0x7fc00000) != NaN(0xffc00000)"
    );
}

#[test]
fn the_count_is_bounded() {
    assert!(!values(&vec![0; 32], &vec![1; 32]).is_cut());
    let diff = values(&vec![0; 33], &vec![1; 33]);
    assert_eq!(diff.differences().len(), 32);
    assert!(diff.is_cut() && diff.to_string().ends_with("and more differences, 33 in all"));
}

#[derive(Serialize)]
struct Scene {
    cache: Vec<[u32; 3]>,
    gravity: u32,
    bodies: Vec<u32>,
}

fn scene(push: u32) -> Scene {
    let bodies = (0..250).map(|body| if body == 77 { push } else { 0 }).collect();
    Scene { cache: vec![[push; 3]; 1000], gravity: 10, bodies }
}

#[test]
fn a_cache_that_differs_everywhere_does_not_hide_the_body_that_differs_once() {
    let report = text(scene(0), scene(1));
    assert!(report.starts_with("cache[0][0]: 0 != 1\ncache[1][0]: 0 != 1\n"), "{report}");
    let end = "\nbodies[77]: 0 != 1\n... and more differences, 3001 in all\n  3000 in cache\n  1 in bodies";
    assert!(report.ends_with(end) && report.lines().count() == 32 + 3, "{report}");
}

#[test]
fn the_report_is_spread_inside_a_part_too_and_a_lone_part_gives_way_to_its_own() {
    let paths = |diff: &super::Diff| Vec::from_iter(diff.parts().iter().map(|it| it.path.clone()));
    let diff = values(&(scene(0), vec![0; 99]), &(scene(1), vec![1; 99]));
    assert!(diff.to_string().contains("[0].bodies[77]"), "{diff}");
    assert_eq!((paths(&diff), diff.count()), (vec!["[0]".into(), "[1]".into()], 3100));
    assert_eq!(paths(&values(&(scene(0), 5), &(scene(1), 5))), ["[0].cache", "[0].bodies"]);
}

#[test]
fn every_field_of_a_wide_struct_is_shown_but_not_every_entry_of_a_map() {
    struct Wide(u8);
    impl Serialize for Wide {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            use serde::ser::SerializeStruct;
            let mut fields = serializer.serialize_struct("Wide", 40)?;
            (0..40).try_for_each(|_| fields.serialize_field("field", &[self.0; 2]))?;
            fields.end()
        }
    }
    let sizes = |diff: super::Diff| (diff.differences().len(), diff.parts().len(), diff.count());
    assert_eq!(sizes(values(&Wide(0), &Wide(1))), (40, 40, 80));
    let map = |value| BTreeMap::from_iter((0..40).map(|key| (key, value)));
    assert_eq!(sizes(values(&map(0), &map(1))), (32, 0, 40));
}

#[test]
fn long_values_are_clipped_where_it_hides_nothing() {
    let diff = values(&Some(vec!['é'; 10_000]), &None);
    let left = &diff.differences()[0].left;
    assert!(left.chars().count() == 123 && left.ends_with("..."), "{left}");

    let long = |end| format!("{}{end}", "é".repeat(10_000));
    let lead = "é".repeat(16);
    assert_eq!(text(long('a'), long('b')), format!("...\"{lead}a\" != ...\"{lead}b\""));
}

#[test]
fn a_state_of_256_levels_is_compared_whole() {
    let chain = |x| (0..255).fold(Order::Move { x, y: 0 }, |inner, _| Order::Then(inner.into()));
    let diff = states::<Order>(&bytes(&chain(1)), &bytes(&chain(2))).unwrap();
    assert!(!diff.is_cut());
    let path = &diff.differences()[0].path;
    assert!(path.len() == 243 && path.ends_with("Then.0.Move.x"), "{path}");
}

#[test]
fn an_endless_value_is_cut() {
    struct Endless;
    impl Serialize for Endless {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            (Endless, Endless).serialize(serializer)
        }
    }
    assert!(!values(&Endless, &Endless).is_equal());
    assert_eq!(
        text((1, Endless), (2, Endless)),
        "[0]: 1 != 2\n... and a part was not compared: it nests too deep"
    );
}

#[test]
fn a_part_that_fails_does_not_hide_the_rest() {
    let (busy, free) = (core::cell::RefCell::new(1), core::cell::RefCell::new(1));
    let _borrowed = busy.borrow_mut();
    assert_eq!(
        text((&busy, 1), (&free, 2)),
        "[1]: 1 != 2\n... and a part was not compared: already mutably borrowed"
    );
}

#[test]
fn a_bad_state_is_named() {
    let error = |left, right| states::<bool>(left, right).unwrap_err().to_string();
    assert!(error(&[9], &[9]).starts_with("the left state"));
    assert!(error(&[1], &[9]).starts_with("the right state"));
}

fn orders() -> impl Strategy<Value = Order> {
    let moves = (0..2, 0..2).prop_map(|(x, y)| Order::Move { x, y });
    prop_oneof![Just(Order::Idle), moves].prop_recursive(3, 12, 3, |inner| {
        let list = prop::collection::vec(inner.clone(), 0..4);
        prop_oneof![
            (list, prop::option::of(0..2u8)).prop_map(|(all, limit)| Order::All(all, limit)),
            prop::collection::btree_map("[ab]", inner, 0..3).prop_map(Order::ByName),
        ]
    })
}

proptest! {
    #[test]
    fn it_agrees_with_equality(left in orders(), right in orders()) {
        let (forward, backward) = (values(&left, &right), values(&right, &left));
        prop_assert_eq!(forward.is_equal(), left == right);
        prop_assert_eq!(forward.differences().len(), backward.differences().len());
    }
}
