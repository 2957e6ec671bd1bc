#!/bin/sh
# Run it in the folder that holds clicks/ and holdout/, while `shardrec serve models` runs.
#
#   daily.sh start       once: EasyRec's last checkpoint becomes the first live version
#   daily.sh 20260129    each night; repeating it after a crash resumes the training
#   daily.sh rollback    when the live version proves bad in service
#
# It stops at the first command that fails, with that one's status, and the live version stays.
set -eu
here=$(dirname "$0")
config=$here/model.config

case $1 in
rollback)
    exec shardrec rollback models
    ;;
start)
    shardrec import-checkpoint "$config" "$here/easyrec/model.ckpt-188" --model_dir runs/start
    ;;
*)
    shardrec check "$config" --train_input_path "clicks/dt=$1" --against models \
        --data_config.require_success_marker=true
    shardrec train "$config" --train_input_path "clicks/dt=$1" --model_dir "runs/$1" \
        --fine_tune_checkpoint models --continue_train
    shardrec compare "runs/$1" models --eval_input_path "holdout/dt=$1" --slice_by country \
        --require 'auc>=-0.002' --require 'log_loss<=0.002'
    ;;
esac
shardrec export "runs/$1" --export_dir models --versioned --keep 1
shardrec promote models
