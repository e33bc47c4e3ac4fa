# Image captions in English, German and French, and then Czech.
# Multi30k (Elliott et al. 2016, 2017; Barrault et al. 2018) is for non-commercial research and
# education. Set MULTI30K to the absolute path of a copy of data/task1/raw to download nothing.
model: captions

base:
  size: tiny
  corpora:
    - languages: [en, de]
      train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: &test ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
    - {languages: [en, fr], train: *train, valid: *valid, test: *test}
  training: {max_steps: 2400}

episodes:
  - name: czech
    corpora:
      - {languages: [en, cs], train: *train, valid: *valid, test: *test}
      - {languages: [de, cs], valid: *valid, test: *test} # no train: scored zero-shot
    retention: exact
    tune: {b: [5, 25, 50, 75]}
    probe: {max_steps: 700}
    training: {max_steps: 900}

gate: {min_bleu: 20, max_forgetting: 0.5, max_off_target: 10}
