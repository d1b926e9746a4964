; The loop routines of flang's device runtime, in a form that flang can inline:
;
;   flang -Xflang -mlink-builtin-bitcode -Xflang flang_loops.bc ...
;
; The body of a loop then becomes the body of a plain loop here, which the compiler can vectorise. The host plugin
; still chooses the iterations, in src/openmp/flang.rs.
;
; flang_loops.bc is kept beside this file, so that installing needs no LLVM. Make it with an old release, which
; every later one can read:
;
;   llvm-as-16 < flang_loops.ll > flang_loops.bc

; That of x86_64. Nothing here depends on it, but flang warns if it is not its own.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"

; The construct, the count of iterations, the chunk sizes for teams and for threads, and the range to run now.
%Loop = type { i64, i64, i64, i64, i64, i64 }

declare zeroext i1 @__omptarget_next_iterations(ptr nocapture) nounwind

; Counters of 32 bits.

define internal void @run_4u(i64 %construct, ptr %body, ptr %context, i32 %count, i32 %team_chunk, i32 %thread_chunk) alwaysinline {
start:
  %loop = alloca %Loop
  %count.wide = zext i32 %count to i64
  %team_chunk.wide = zext i32 %team_chunk to i64
  %thread_chunk.wide = zext i32 %thread_chunk to i64
  %with_construct = insertvalue %Loop zeroinitializer, i64 %construct, 0
  %with_count = insertvalue %Loop %with_construct, i64 %count.wide, 1
  %with_team_chunk = insertvalue %Loop %with_count, i64 %team_chunk.wide, 2
  %whole = insertvalue %Loop %with_team_chunk, i64 %thread_chunk.wide, 3
  store %Loop %whole, ptr %loop
  %first.field = getelementptr %Loop, ptr %loop, i32 0, i32 4
  %end.field = getelementptr %Loop, ptr %loop, i32 0, i32 5
  br label %ask

ask:
  %has_more = call zeroext i1 @__omptarget_next_iterations(ptr %loop)
  br i1 %has_more, label %range, label %done

range:
  %first.wide = load i64, ptr %first.field
  %first = trunc i64 %first.wide to i32
  %end.wide = load i64, ptr %end.field
  %end = trunc i64 %end.wide to i32
  br label %iterate

iterate:
  %iteration = phi i32 [ %first, %range ], [ %next, %iterate ]
  call void %body(i32 %iteration, ptr %context)
  %next = add nuw i32 %iteration, 1
  %goes_on = icmp ult i32 %next, %end
  br i1 %goes_on, label %iterate, label %ask

done:
  ret void
}

define void @__kmpc_for_static_loop_4u(ptr %location, ptr %body, ptr %context, i32 %count, i32 %threads, i32 %chunk, i8 %at_most_once) alwaysinline {
  call void @run_4u(i64 0, ptr %body, ptr %context, i32 %count, i32 0, i32 %chunk)
  ret void
}

define void @__kmpc_distribute_static_loop_4u(ptr %location, ptr %body, ptr %context, i32 %count, i32 %chunk, i8 %at_most_once) alwaysinline {
  call void @run_4u(i64 1, ptr %body, ptr %context, i32 %count, i32 %chunk, i32 0)
  ret void
}

define void @__kmpc_distribute_for_static_loop_4u(ptr %location, ptr %body, ptr %context, i32 %count, i32 %threads, i32 %team_chunk, i32 %thread_chunk, i8 %at_most_once) alwaysinline {
  call void @run_4u(i64 2, ptr %body, ptr %context, i32 %count, i32 %team_chunk, i32 %thread_chunk)
  ret void
}

; Counters of 64 bits.

define internal void @run_8u(i64 %construct, ptr %body, ptr %context, i64 %count, i64 %team_chunk, i64 %thread_chunk) alwaysinline {
start:
  %loop = alloca %Loop
  %with_construct = insertvalue %Loop zeroinitializer, i64 %construct, 0
  %with_count = insertvalue %Loop %with_construct, i64 %count, 1
  %with_team_chunk = insertvalue %Loop %with_count, i64 %team_chunk, 2
  %whole = insertvalue %Loop %with_team_chunk, i64 %thread_chunk, 3
  store %Loop %whole, ptr %loop
  %first.field = getelementptr %Loop, ptr %loop, i32 0, i32 4
  %end.field = getelementptr %Loop, ptr %loop, i32 0, i32 5
  br label %ask

ask:
  %has_more = call zeroext i1 @__omptarget_next_iterations(ptr %loop)
  br i1 %has_more, label %range, label %done

range:
  %first = load i64, ptr %first.field
  %end = load i64, ptr %end.field
  br label %iterate

iterate:
  %iteration = phi i64 [ %first, %range ], [ %next, %iterate ]
  call void %body(i64 %iteration, ptr %context)
  %next = add nuw i64 %iteration, 1
  %goes_on = icmp ult i64 %next, %end
  br i1 %goes_on, label %iterate, label %ask

done:
  ret void
}

define void @__kmpc_for_static_loop_8u(ptr %location, ptr %body, ptr %context, i64 %count, i64 %threads, i64 %chunk, i8 %at_most_once) alwaysinline {
  call void @run_8u(i64 0, ptr %body, ptr %context, i64 %count, i64 0, i64 %chunk)
  ret void
}

define void @__kmpc_distribute_static_loop_8u(ptr %location, ptr %body, ptr %context, i64 %count, i64 %chunk, i8 %at_most_once) alwaysinline {
  call void @run_8u(i64 1, ptr %body, ptr %context, i64 %count, i64 %chunk, i64 0)
  ret void
}

define void @__kmpc_distribute_for_static_loop_8u(ptr %location, ptr %body, ptr %context, i64 %count, i64 %threads, i64 %team_chunk, i64 %thread_chunk, i8 %at_most_once) alwaysinline {
  call void @run_8u(i64 2, ptr %body, ptr %context, i64 %count, i64 %team_chunk, i64 %thread_chunk)
  ret void
}
