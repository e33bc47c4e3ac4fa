# Upper Sorbian, which NLLB-200 lacks, from a translation memory; then a pair that it has.
# Set DATA to the absolute path of a folder with the files named here. NLLB's weights are
# CC BY-NC 4.0. This needs a GPU, and has not been run on the published weights.
model: nllb

base:
  pretrained: facebook/nllb-200-distilled-600M
  corpora: # the old directions that the gate guards, in NLLB's spelling or in ours
    - {languages: [deu_Latn, eng_Latn], valid: &valid "${DATA:-data}/flores/dev"}
    - {languages: [de, cs], valid: *valid}

episodes:
  - name: upper-sorbian
    corpora:
      - {languages: [de, hsb], train: "${DATA:-data}/de-hsb.tmx"} # a part of it is held out
    tune: {b: [25, 75]}
  - name: german-czech
    corpora:
      - {languages: [de, cs], train: "${DATA:-data}/de-cs/train", valid: *valid}

gate: {min_bleu: 15, max_forgetting: 0.5, max_off_target: 10}
