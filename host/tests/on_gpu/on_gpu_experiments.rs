use super::*;

#[test]
#[ignore = "needs a GPU"]
fn an_image_of_an_awkward_size_is_filtered_right() {
    let folder = Folder::new();
    let path = folder.0.path().join("photo.jpg");
    image::RgbImage::from_fn(1023, 77, |x, y| image::Rgb([(x * y) as u8, x as u8, y as u8]))
        .save(&path)
        .unwrap();
    let results = results_of(
        &warpwatch().args(["run", "launch-order", "--json", "-", "--image"]).arg(path).output().unwrap(),
        0,
    );
    assert_eq!(checks(&results.comparisons[0]), [Check::Ok; 3]);
    assert!(results.answers[0].sentences[0].contains("slower when called second"), "{results}");
}

#[test]
#[ignore = "needs a GPU"]
fn the_other_experiments_answer_at_small_sizes() {
    let command =
        "run dead-code bank-conflicts block-size --iterations 100,1000 --tile-grid 32 --waves 1 --json -";
    let results = results_of(&warpwatch().args(command.split(' ')).output().unwrap(), 0);
    for (answer, expected) in results.answers.iter().zip([
        "deleted the loop",
        "of the gap: a bank conflict",
        "The best size of the sweep",
    ]) {
        assert!(answer.sentences.join(" ").contains(expected), "no `{expected}` in {results}");
    }
    assert!(results.comparisons.iter().flat_map(|each| &each.kernels).all(|kernel| kernel.time_us.is_some()));
}
