project('consumer', 'c', 'cpp', default_options: ['c_std=c99', 'cpp_std=c++17'])

foreach kind : ['shared', 'static']
  tpool = dependency('tpool', method: 'pkg-config', static: kind == 'static')
  executable('c-' + kind, 'tour.c', dependencies: tpool)
  executable('cxx-' + kind, 'lambdas.cpp', dependencies: tpool)
endforeach
