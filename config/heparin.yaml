# Heparin in the International Stroke Trial: fewer recurrent strokes in 14 days, while adding at most
# 1 serious bleed per 100 patients. The data are not bundled; docs/walk-through.md says where to get them.
data: ist.csv
output: results/heparin
covariates: [AGE, SEX, RDELAY, RCONSC, RSLEEP, RATRIAL, RCT, RVISINF, RHEP24, RASP3, RSBP, STYPE]
treatment: {column: RXHEP, treated: [L, M, H], control: [N], probability: 0.5}
outcome: {column: [ISC14, NK14], name: recurrent stroke, goal: minimize}
adverse_events:
  - {column: [H14, TRAN14], name: bleed, max_added_risk: 0.01}
