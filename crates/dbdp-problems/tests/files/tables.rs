use dbdp_problems::{Numbers, Table};

pub fn read(bytes: impl AsRef<[u8]>, columns: Option<usize>) -> Result<Table, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Table::read(file.path(), columns).map_err(|error| error.to_string())
}

pub fn npy(kind: &str, order: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    b"\x93NUMPY\x01\x00".iter().copied().chain(length).chain(header.bytes()).chain(data).collect()
}

#[test]
fn every_dialect_gives_the_same_numbers() {
    let clean = Table { columns: 3, values: vec![0.5, -1.25, 2.0, 0.001, 0.0, 4.0] };
    for text in [
        "0.5,-1.25,2\n1e-3,0,4",
        "\u{feff}x1,x2,x3\r\n0.5, -1.25, 2\r\n\r\n0.001, 0, 4\r\n,,\r\n",
        "# made by savetxt, 2 rows\n5.0e-01 -1.25e+00 2.0e+00\n  1.0e-03   0.0e+00  4.0e+00\n",
        "Measured states\n\na;b;c\n0,5;-1,25;2\n0,001;0;4;\n",
        "0,5\t−1,25\t2\r0,001\t0\t4\r",
        "0,5 -1,25 2\n0,001 0 4\n",
        "\"0,5\",\"-1,25\",2\n\"0,001\",0,4\n",
        ",0,1,2\n0,0.5,-1.25,2\n1,0.001,0,4\n",
    ] {
        for columns in [None, Some(3)] {
            assert_eq!(read(text, columns).as_ref(), Ok(&clean), "{text:?}");
        }
    }
    let utf16: Vec<_> =
        "\u{feff}0.5\t-1.25\t2\r\n0.001\t0\t4".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16, None), Ok(clean));
}

#[test]
fn one_column_is_one_row_unless_rows_have_one_number() {
    assert_eq!(read("0.5\n1\n2\n", None).unwrap().columns, 3);
    assert_eq!(read("0,5\n1,5\n2,5\n", Some(3)).unwrap().values, [0.5, 1.5, 2.5]);
    assert_eq!(read("0.5\n1\n2\n", Some(1)).unwrap().rows(), 3);
    assert_eq!(read("0,5\n1,5\n", Some(2)).unwrap().values, [0.0, 5.0, 1.0, 5.0]);
}

#[test]
fn what_is_ambiguous_or_broken_is_refused_with_its_cause() {
    for (text, cause) in [
        ("0,5\n1,5\n", "decimal comma"),
        ("1.234;0,5\n1;2\n", "thousands"),
        ("0,1,2\n0.5,0.25,1\n", "line 1: this may be a header"),
        ("O.5,1.0\n2.0,3\n", "line 1: \"O.5\""),
        ("1.0,2\n\n3,nan\n", "line 3: \"nan\""),
        ("1.0,2,3\n3,,4\n", "line 2: a cell is empty"),
        ("1.0,2,3\n3,4\n", "line 2: this row has 2"),
        ("#DIV/0!,1\n2.0,3\n", "line 1: \"#DIV/0!\""),
        ("x2,x1\n2.0,3\n", "out of order"),
        ("a,b\n", "no rows"),
    ] {
        let message = read(text, None).unwrap_err();
        assert!(message.contains(cause), "{text:?}: {message}");
    }
    assert!(read("1.0,2\n3,4\n5,6\n", Some(3)).unwrap_err().contains("transpose"));
}

#[test]
fn npy_of_any_real_type_and_order_gives_the_same_numbers() {
    let numbers = [1u8, 2, 3, 4, 5, 6];
    let clean = Table { columns: 3, values: numbers.map(f64::from).to_vec() };
    for file in [
        npy("<f8", "False", "(2, 3)", numbers.map(|x| f64::from(x).to_le_bytes()).concat()),
        npy(">f4", "False", "(2, 3)", numbers.map(|x| f32::from(x).to_be_bytes()).concat()),
        npy("<i8", "False", "(2, 3)", numbers.map(|x| i64::from(x).to_le_bytes()).concat()),
        npy("|u1", "True", "(2, 3)", [1, 4, 2, 5, 3, 6]),
    ] {
        assert_eq!(read(file, Some(3)).as_ref(), Ok(&clean));
    }
    assert_eq!(read(npy("|i1", "False", "(6,)", numbers), Some(6)).unwrap().rows(), 1);
}

#[test]
fn unusable_npy_is_refused_with_its_cause() {
    for (file, cause) in [
        (npy("<f8", "False", "(2, 3)", [0; 40]), "cut short"),
        (npy("<f8", "False", "(4000000000, 4000000000)", []), "cut short"),
        (npy("<c16", "False", "(1,)", [0; 16]), "astype"),
        (npy("|u1", "False", "(1, 1, 1)", [0]), "reshape"),
        (npy("<f8", "False", "(1,)", f64::NAN.to_le_bytes()), "NaN"),
    ] {
        let message = read(file, None).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn labels_from_r_and_from_hand_are_not_read_as_numbers() {
    let clean = Table { columns: 3, values: vec![0.5, -1.25, 2.0, 0.001, 0.0, 4.0] };
    for text in [
        "\"V1\" \"V2\" \"V3\"\n\"1\" 0.5 -1.25 2\n\"2\" 0.001 0 4\n",
        "\"V1\",\"V2\",\"V3\"\n\"7\",0.5,-1.25,2\n\"3\",0.001,0,4\n",
        "a\tb\tc\n1\t0.5\t-1.25\t2\n2\t0.001\t0\t4\n",
        "\"\";\"a\";\"b\";\"c\"\n\"1\";0,5;-1,25;2\n\"2\";0,001;0;4\n",
        "\"1\",\"2\",\"3\"\n0.5,-1.25,2\n0.001,0,4\n",
        "Runs of May\nrun,p0,p1,p2\n12,0.5,-1.25,2\n40,0.001,0,4\n",
        "Unnamed: 0,0,1,2\n0,0.5,-1.25,2\n1,0.001,0,4\n",
        ",a,b,c\n\"24 C, dry\",0.5,-1.25,2\nwet,0.001,0,4\n",
        "cold rod,0.5,-1.25,2\nrod 2,0.001,0,4\n",
    ] {
        for columns in [None, Some(3)] {
            assert_eq!(read(text, columns).as_ref(), Ok(&clean), "{text:?}");
        }
    }
}

#[test]
fn numbers_that_only_look_like_labels_stay() {
    assert_eq!(read("0\n0.7\n1\n0.7\n0\n", None).unwrap().columns, 5);
    assert_eq!(read("x1,x2,x3\n0,1,2\n1,0.5,0.25\n", None).unwrap().values[..4], [0.0, 1.0, 2.0, 1.0]);
    assert_eq!(read("0,0.5,0\n0,0.25,0\n", None).unwrap().rows(), 2);
    // The number of coefficients tells the header 0 from a first coefficient.
    assert_eq!(read("0\n0.5\n0.25\n", Some(3)).unwrap().values, [0.0, 0.5, 0.25]);
    assert_eq!(read("0\n0.5\n0.25\n", Some(2)).unwrap().values, [0.5, 0.25]);
    for (text, cause) in [
        ("t,p0,p1\n0.5,1.5,2.5\n0.7,1.5,2.5\n", "may label the rows"),
        ("0,1,2\n5,3,1\n", "may be a header"),
        ("a,b,c\n1.5,2,\n2.5,3,\n", "line 2: a cell is empty"),
        ("5%,1.5\n7%,2.5\n", "line 1: \"5%\""),
        ("1.5,1\nnone,2\n", "line 2: \"none\""),
    ] {
        let message = read(text, None).unwrap_err();
        assert!(message.contains(cause), "{text:?}: {message}");
    }
}

#[test]
fn any_part_of_an_npy_file_is_read_by_itself() {
    let fortran = (0..24).map(|place| 12 * (place % 2) + 4 * (place / 2 % 3) + place / 6);
    for bytes in [npy("|u1", "False", "(2, 3, 4)", 0..24), npy("|u1", "True", "(2, 3, 4)", fortran)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut numbers = Numbers::rows(file.path(), &[3, 4]).unwrap();
        for (from, to) in [(12, 24), (0, 24), (5, 17), (20, 99), (30, 40)] {
            assert_eq!(numbers.read(from..to).unwrap(), Vec::from_iter((from..to.min(24)).map(|i| i as f64)));
        }
    }
}
