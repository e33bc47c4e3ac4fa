# The setting of Liu et al. (2023), section 5.4: two new languages, then two weak pairs.
# The paper trains on OPUS-100 (el, sk), WMT22 (de-fr) and CCMatrix (zh-vi), and validates and tests
# on FLORES. Set DATA to the absolute path of a folder with the files named here.
# It needs a GPU, and has not been run on the published weights.
model: mbart50

base:
  pretrained: facebook/mbart-large-50-many-to-many-mmt
  corpora: # the old directions that the gate guards; the others stay available too
    - {languages: [en, de], valid: &valid "${DATA:-data}/flores/dev", test: &test "${DATA:-data}/flores/devtest"}
    - {languages: [en, fr], valid: *valid, test: *test}
    - {languages: [en, zh], valid: *valid, test: *test}
    - {languages: [en, vi], valid: *valid, test: *test}
    - {languages: [de, fr], valid: *valid, test: *test}
    - {languages: [zh, vi], valid: *valid, test: *test}

episodes:
  - name: greek
    corpora:
      - {languages: [en, el], train: "${DATA:-data}/en-el/train", valid: *valid, test: *test}
    tune: &shares {b: [5, 25, 50, 75]}
  - name: slovak
    corpora:
      - {languages: [en, sk], train: "${DATA:-data}/en-sk/train", valid: *valid, test: *test}
    tune: *shares
  - name: german-french
    corpora:
      - {languages: [de, fr], train: "${DATA:-data}/de-fr/train", valid: *valid, test: *test}
    tune: *shares
  - name: chinese-vietnamese
    corpora:
      - {languages: [zh, vi], train: "${DATA:-data}/zh-vi/train", valid: *valid, test: *test}
    tune: *shares

gate: {min_bleu: 15, max_forgetting: 0.5, max_off_target: 10}
